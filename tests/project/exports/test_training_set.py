"""Images that are done, and the training sets made of them."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from rtm_core import Project, RtmError
from rtm_core.project.exports.training_set import split

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")  # pycocotools' own decoder


@pytest.fixture
def approved(small):
    """a and b are done, with masks full of holes and specks. c has labels, and is not."""
    for seed, name in enumerate("abc"):
        small.set_labels(name, np.random.default_rng(seed).choice(3, (40, 60), p=[0.1, 0.75, 0.15]))
    small.mark_done("ab")
    return small


def pictures(folder):
    return {path.stem: np.asarray(Image.open(path)) for path in folder.glob("*/*.png")}


def test_an_approved_mask_outlives_the_model(trained, tmp_path):
    trained.ignore_topic([topic.id for topic in trained.topics if topic.class_id == 2])
    shown = trained.class_map("scene_05")
    trained.mark_done(["scene_05"])
    trained.ignore_topic([topic.id for topic in trained.topics], ignored=False)
    trained.train()
    assert (shown == 0).any() and trained.class_map("scene_05").all()
    trained.export(tmp_path / "all")
    result = trained.export_training_set(tmp_path / "set")
    assert (result.train, result.validation) == (("scene_05",), ()) and "have no class" in result.notes[1]
    for path in ("all/scene_05.png", "set/masks/train/scene_05.png"):
        assert np.array_equal(Image.open(tmp_path / path), shown)


def test_done_follows_undo_and_goes_with_the_labels(trained):
    trained.accept_prediction("scene_06")
    trained.mark_done(["scene_01"], labels_only=True)
    assert Project.open(trained.folder).done == ("scene_01", "scene_06")
    assert trained.complete == {"scene_06"} and not trained.labels("scene_01").all()
    for edit in (trained.unmark_done, trained.clear_labels, trained.remove_images):
        edit(["scene_06"])
        assert trained.done == ("scene_01",)
        trained.undo()
        assert trained.done == ("scene_01", "scene_06")
    assert trained.undo().image == "scene_01" and trained.done == ("scene_06",)


def test_nothing_to_approve_or_export_is_refused(small, tmp_path):
    with pytest.raises(RtmError, match="a has no mask to approve"):
        small.mark_done(["a"])
    with pytest.raises(RtmError, match="No image is marked done"):
        small.export_training_set(tmp_path / "set")


@pytest.mark.parametrize("share", [0.1, 0.2, 0.35, 0.5])
def test_the_split_is_seeded_even_and_stable(share):
    names = [str(number) for number in range(100)]
    whole = split(names, share, 3)
    assert whole != split(names, share, 4)
    for count in range(2, 100):
        part = split(names[:count], share, 3)
        kept = list(part.values()).count("val")
        assert part.items() <= whole.items() and 0 < kept < count and abs(kept - share * count) < 1.3
    assert set(split(names, 0, 3).values()) == {"train"}


@pytest.mark.parametrize(("format", "mode"), [("masks", "L"), ("palette", "P")])
def test_masks_of_only_the_done_images(approved, tmp_path, format, mode):
    approved.exclude("a", np.ones((5, 60), bool))
    result = approved.export_training_set(out := tmp_path / "set", format=format)
    masks = pictures(out / "masks")
    assert (
        sorted(masks)
        == sorted(pictures(out / "images"))
        == sorted(result.train + result.validation)
        == ["a", "b"]
    )
    assert np.array_equal(masks["a"], approved.labels("a") * ~approved.excluded("a"))
    with Image.open(out / "masks" / "val" / f"{result.validation[0]}.png") as picture:
        assert picture.mode == mode
        assert mode == "L" or "#" + bytes(picture.getpalette()[3:6]).hex() == approved.classes[0].color


def test_coco_is_exact_in_pycocotools_and_imports_back(approved, tmp_path):
    approved.export_training_set(out := tmp_path / "set", format="coco")
    for side in ("train", "val"):
        coco = COCO(out / "annotations" / f"{side}.json")
        (image,) = coco.imgs.values()
        mask = np.zeros((40, 60), np.uint8)
        for annotation in coco.anns.values():
            runs = coco.annToRLE(annotation)
            assert (annotation["area"], annotation["bbox"]) == (
                coco_masks.area(runs),
                coco_masks.toBbox(runs).tolist(),
            )
            mask += coco.annToMask(annotation) * annotation["category_id"]
        assert np.array_equal(mask, approved.labels(image["file_name"].removesuffix(".png")))
        assert (out / "images" / side / image["file_name"]).is_file()
    again = Project.create(tmp_path / "again", tmp_path / "images")
    again.import_masks(out)
    assert again.classes == approved.classes
    assert all(np.array_equal(again.labels(name), approved.labels(name)) for name in "ab")


def test_yolo_polygons_count_classes_from_zero(approved, tmp_path):
    approved.rename_class(2, 'no: "草"')
    approved.export_training_set(out := tmp_path / "set", format="yolo", validation=0)
    mask = np.zeros((40, 60), np.uint8)
    for line in (out / "labels" / "train" / "a.txt").read_text().splitlines():
        index, *shares = map(float, line.split())
        ring = (np.reshape(shares, (-1, 2)) * (60, 40)).ravel().tolist()
        mask += coco_masks.decode(coco_masks.frPyObjects([ring], 40, 60))[..., 0] * int(index + 1)
    assert np.array_equal(mask, approved.labels("a"))
    assert (out / "data.yaml").read_text("utf-8").endswith('names:\n  0: "sky"\n  1: "no: \\"草\\""\n')


def test_no_image_stays_on_its_old_side_and_no_work_is_replaced(approved, tmp_path, listing):
    out, sides = tmp_path / "set", set()
    for seed in range(3):
        sides.add(approved.export_training_set(out, seed=seed).validation)
        assert len(list(out.glob("*/*/*.png"))) == 4
    assert len(sides) == 2
    next(out.glob("masks/*/a.png")).write_bytes(b"corrected")
    before = listing(out / "masks")
    for options in ({"seed": 2}, {"format": "yolo"}):
        with pytest.raises(RtmError, match="was changed after it was exported"):
            approved.export_training_set(out, **options)
    assert listing(out / "masks") == before


def test_a_missing_image_is_named_and_the_others_are_written(approved, tmp_path):
    approved.path("a").unlink()
    result = approved.export_training_set(tmp_path / "set")
    assert list(result.skipped) == ["a"] and result.train + result.validation == ("b",)


def test_each_plane_of_a_stack_is_an_image(tmp_path):
    stack = np.random.default_rng(0).integers(0, 4096, (3, 20, 30), np.uint16)
    tifffile.imwrite(tmp_path / "z.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    project, again = (Project.create(tmp_path / name, tmp_path / "z.tif") for name in ("project", "again"))
    project.import_masks({"z": stack % 3})
    project.mark_done(["z"])
    project.export_training_set(tmp_path / "masks")
    assert np.array_equal(tifffile.imread(tmp_path / "masks/images/train/z_00002.tif"), stack[2])
    project.export_training_set(tmp_path / "coco", format="coco")
    assert len(json.loads((tmp_path / "coco/annotations/train.json").read_text())["images"]) == 3
    again.import_masks(tmp_path / "coco")
    assert np.array_equal([again.labels("z", plane) for plane in range(3)], stack % 3)
    planes = Project.create(tmp_path / "planes", tmp_path / "coco/images")
    planes.import_masks(tmp_path / "coco/annotations")
    assert np.array_equal([planes.labels(f"train/z_{plane:05}") for plane in range(3)], stack % 3)
