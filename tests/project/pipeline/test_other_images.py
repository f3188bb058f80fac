"""A mask depends only on its image and the model, and the user hears when either is in doubt."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from rtm_core import Project

SHAPE = (96, 120)
CAMERAS = {
    "dim": lambda counts: counts.astype(np.uint16),
    "with a baseline": lambda counts: (counts * 3 + 1000 + counts[::-1] % 3).astype(np.uint16),
    "16-bit": lambda counts: (counts * 240 + counts[::-1] * 7 % 240).astype(np.uint16),
}
CHANGES = {
    "as it is": lambda values: values,
    "baseline raised": lambda values: (values + np.ptp(values) // 2).astype(np.uint16),
    "baseline far off": lambda values: values.astype(np.int32) + 200_000,
    "signed": lambda values: (values.astype(np.int32) - 32768).astype(np.int16),
    "float": lambda values: values.astype(np.float32),
    "float of 0..1": lambda values: values.astype(np.float32) / 65535,
}
CASES = [
    (camera, change)
    for camera in CAMERAS
    for change in CHANGES
    if (camera, change) != ("16-bit", "baseline raised")
]


def field(seed, cells=4, brightness=100):
    """Photon counts, and where the cells are."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(SHAPE)
    inside = np.zeros(SHAPE, bool)
    for row, column in rng.integers(15, 80, (cells, 2)):
        inside |= (y - row) ** 2 + (x - column) ** 2 < 150
    return rng.poisson(60 + brightness * inside), inside


def saved(folder, **images):
    folder.mkdir(exist_ok=True)
    for name, pixels in images.items():
        tifffile.imwrite(folder / f"{name}.tif", pixels)
    return folder


def learned(folder, camera, **unlabelled):
    fields = {f"f{seed}": field(seed) for seed in range(3)}
    images = saved(folder / "images", **{n: CAMERAS[camera](c) for n, (c, _) in fields.items()}, **unlabelled)
    project = Project.create(folder / "project", images, features="classic", words=40)
    for name in ("background", "cell"):
        project.add_class(name)
    for name, (_, inside) in fields.items():
        project.set_labels(name, inside + np.uint8(1))
    project.train()
    return project


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {camera: learned(tmp_path_factory.mktemp("cells"), camera).snapshot() for camera in CAMERAS}


def iou(mask, inside):
    return ((mask == 2) & inside).sum() / ((mask == 2) | inside).sum()


@pytest.mark.parametrize(("camera", "change"), CASES)
def test_the_mask_is_right_in_any_form_and_the_same_in_any_company(models, tmp_path, camera, change):
    counts, inside = field(9)
    pixels = CHANGES[change](CAMERAS[camera](counts))
    alone = models[camera].on_images(saved(tmp_path / "alone", x=pixels))
    brighter = (field(10, brightness=900)[0] * 30).astype(pixels.dtype)
    together = models[camera].on_images(saved(tmp_path / "together", x=pixels, y=brighter))
    assert iou(alone.class_map("x"), inside) > 0.9
    assert np.array_equal(alone.class_map("x"), together.class_map("x"))
    assert alone.doubt("x") is None


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("change", ["as it is", "float"])
def test_an_empty_field_stays_empty_and_a_full_one_is_not_darkened(models, tmp_path, camera, change):
    empty, full = (CHANGES[change](CAMERAS[camera](field(9, cells)[0])) for cells in (0, 400))
    snapshot = models[camera].on_images(saved(tmp_path, empty=empty, full=full[15:80, 15:80]))
    assert (snapshot.class_map("empty") == 1).all()
    assert snapshot.source("full").adjustment is None


def test_faint_cells_on_a_raised_background_are_brought_down(tmp_path):
    project = learned(
        tmp_path, "with a baseline", bright=CAMERAS["with a baseline"](field(5, brightness=900)[0])
    )
    counts, inside = field(9, brightness=200)
    new = project.snapshot().on_images(saved(tmp_path / "new", x=CAMERAS["with a baseline"](counts) + 300))
    assert iou(new.class_map("x"), inside) > 0.9


def test_12_bit_data_under_a_16_bit_model_are_told_and_named(models, tmp_path):
    counts, inside = field(9)
    result = models["16-bit"].predict(
        saved(tmp_path / "new", x=CAMERAS["16-bit"](counts) // 16), tmp_path / "out"
    )
    assert iou(np.array(Image.open(tmp_path / "out" / "x.png")), inside) > 0.9
    assert result.notes == ["Brought to the model's brightness: x (values × 16)."]


@pytest.mark.parametrize(
    ("camera", "change"), [("16-bit", lambda v: v // 16), ("with a baseline", lambda v: v + 20_000)]
)
def test_a_stray_in_the_project_is_read_like_the_rest(tmp_path, camera, change):
    counts, inside = field(9)
    project = learned(tmp_path, camera, x=change(CAMERAS[camera](counts)))
    assert iou(project.class_map("x"), inside) > 0.9


def test_adding_images_leaves_the_model_and_the_other_masks_alone(tmp_path):
    project = learned(tmp_path, "dim")
    record, counts = project.state.model, field(9)[0]
    project.add_images(saved(tmp_path / "more", bright=(counts * 40).astype(np.uint16), other=counts / 7))
    assert project.state.model == record and not project.stale


def test_clipped_and_unfamiliar_images_are_named_at_export(models, tmp_path):
    rng = np.random.default_rng(0)
    images = {
        "usual": CAMERAS["with a baseline"](field(9)[0]),
        "glaring": rng.normal(1900, 200, SHAPE).astype(np.uint16),
        "stripes": (1100 + 500 * (np.indices(SHAPE)[1] // 4 % 2)).astype(np.uint16),
    }
    result = models["with a baseline"].predict(saved(tmp_path / "new", **images), tmp_path / "out")
    assert list(result.doubtful) == ["glaring", "stripes"]
    assert "darker or brighter" in result.doubtful["glaring"] and "unlike" in result.doubtful["stripes"]
    assert result.notes == list(result.doubtful.values())


def test_a_model_that_missed_a_labelled_image_is_stale_once_it_is_back(trained):
    path = trained.path("scene_02")
    away = path.rename(path.with_suffix(".away"))
    assert not Project.open(trained.folder).stale
    Project.open(trained.folder).train()
    assert not Project.open(trained.folder).stale
    away.rename(path)
    project = Project.open(trained.folder)
    assert project.stale
    project.train()
    assert not project.stale


def test_a_model_is_stale_when_the_pixels_under_its_labels_change(trained, tmp_path):
    trained.path("scene_06").write_bytes(trained.path("scene_05").read_bytes())
    assert not Project.open(trained.folder).stale
    trained.exclude("scene_01", np.ones((40, 40), bool))
    trained.train()
    trained.exclude("scene_01", np.zeros((40, 40), bool))
    assert trained.stale
    trained.train()
    trained.path("scene_01").write_bytes(trained.path("scene_05").read_bytes())
    assert "newer than the model" in trained.snapshot().export(tmp_path / "out").notes[0]
