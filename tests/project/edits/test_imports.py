"""Masks and categories from files."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from rtm_core import Project, RtmError
from rtm_core.project.edits.imports import WouldOverwrite


@pytest.fixture
def masks(tmp_path):
    """Writes masks whose top rows hold the values given, and returns their folder."""

    def write(shape=(40, 60), **values):
        (tmp_path / "masks").mkdir(exist_ok=True)
        for name, rows in values.items():
            mask = np.zeros(shape, np.uint8)
            mask[: len(rows)] = np.array(rows)[:, None]
            Image.fromarray(mask).save(tmp_path / "masks" / f"{name}.png")
        return tmp_path / "masks"

    return write


def test_classes_are_matched_by_name(small, masks):
    result = small.import_masks(masks(a=[1, 2, 3], stranger=[1]), classes=["grass", "water", "sky"])
    assert small.labels("a")[:4, 0].tolist() == [2, 3, 1, 0]
    assert (result.images, small.complete) == (("a",), frozenset())
    assert "stranger.png" in result.notes[0]


def test_an_empty_project_keeps_the_ids_of_the_files(small, tmp_path, masks):
    project = Project.create(tmp_path / "empty", tmp_path / "images")
    project.import_masks(masks(a=[7, 3], b=[3]), complete=True)
    assert [item.id for item in project.classes] == [3, 7]
    assert project.labels("a")[:2, 0].tolist() == [7, 3]
    assert project.complete == {"a", "b"}


def test_without_a_class_list_values_are_the_projects_class_ids(small, masks):
    small.import_masks(masks(a=[2, 1]))
    assert small.labels("a")[:2, 0].tolist() == [2, 1]
    assert len(small.classes) == 2


def test_a_single_value_is_ambiguous_until_zero_is_named(small, masks):
    with pytest.raises(RtmError, match="--zero-is"):
        small.import_masks(masks(a=[255]))
    small.import_masks(masks(), classes=["sky"], zero_is="grass")
    assert small.labels("a")[:2, 0].tolist() == [1, 2]


def test_a_failed_import_changes_nothing(small, masks, listing):
    masks(a=[1, 3])
    before = listing(small.folder)
    with pytest.raises(RtmError, match=r"c\.png"):
        small.import_masks(masks(shape=(8, 8), c=[1]))
    assert (listing(small.folder), small.labelled, len(small.classes)) == (before, (), 2)


def test_overwriting_strokes_needs_consent_and_can_be_undone(small, masks):
    small.set_labels("a", np.full((5, 1), 2, np.uint8))
    with pytest.raises(WouldOverwrite, match="in a"):
        small.import_masks(masks(a=[1, 2]))
    small.import_masks(masks(), overwrite=True)
    assert small.labels("a")[:6, 0].tolist() == [1, 2, 2, 2, 2, 0]
    small.undo()
    assert small.labels("a").sum() == 10


def test_exclusions_come_from_masks(small, masks):
    small.import_exclusions(masks(b=[255, 255]))
    assert small.excluded("b").sum() == 120


def test_categories_come_from_a_table_or_from_subfolders(small, tmp_path, write_image):
    (tmp_path / "table.csv").write_text("image,category\na.png,day\nb,night\nz,day\n")
    assert "z" in small.import_categories(tmp_path / "table.csv").notes[0]
    assert small.categories == {"a": "day", "b": "night"}
    with pytest.raises(RtmError, match="all in one folder"):
        small.import_categories()
    small.add_images(write_image(tmp_path / "dusk" / "d.png"))
    small.import_categories()
    assert (small.categories["a"], small.categories["d"]) == ("images", "dusk")


def test_an_import_joins_classes_made_by_another_process_meanwhile(project, scenes):
    other = Project.open(project.folder)

    def progress(stage, done, total):
        if stage == "Importing masks":
            other.add_class("cloud")

    project.import_masks(scenes / "scribbles", scenes / "classes.txt", progress=progress)
    names = {item.id: item.name for item in project.classes}
    assert names == {1: "cloud", 2: "grass", 3: "path", 4: "house", 5: "water", 6: "sky"}
    strokes = np.asarray(Image.open(scenes / "scribbles" / "scene_01.png"))
    assert np.array_equal(project.labels("scene_01"), np.where(strokes == 1, 6, strokes))


def test_names_pair_in_any_letter_case_unless_that_tells_classes_apart(project, scenes):
    project.add_class("Sky")
    project.add_class("T")
    project.import_masks(scenes / "scribbles", ["sky", "t", "T", "house", "water"])
    assert [item.name for item in project.classes] == ["Sky", "T", "house", "water", "t"]


def test_a_blank_mask_is_pointed_out(project, tmp_path):
    Image.fromarray(np.zeros(project.shape("scene_01"), np.uint8)).save(tmp_path / "scene_01.png")
    assert project.import_masks(tmp_path).notes == ("Nothing is labelled in scene_01.png.",)


def test_an_import_tells_the_value_name_and_share_of_each_class(small, masks):
    result = small.import_masks(masks(a=[1] * 10 + [2] * 20), classes=["grass", "water"])
    assert result.classes == (("1", 2, "grass", 0.25), ("2", 3, "water", 0.5))
    assert result.unlabelled == 0.25


def test_arrays_are_imported_as_masks_are(small):
    mask = np.arange(40 * 60).reshape(40, 60) % 3
    small.import_masks({"b": mask})
    assert np.array_equal(small.labels("b"), mask)
    with pytest.raises(RtmError, match="has the size 39 × 60"):
        small.import_masks({"a": mask[1:]})


@pytest.mark.parametrize("format", ["palette", "tiff", "ome-tiff", "ome-zarr"])
def test_our_masks_and_outlines_import_back(trained, scenes, tmp_path, format):
    scene = np.asarray(Image.open(scenes / "images" / "scene_01.png"))[:70, :90]
    stack = np.stack([np.roll(scene, 9 * n, 0) for n in range(6)]).reshape(3, 2, *scene.shape)
    images, out = tmp_path / "images", tmp_path / "out"
    images.mkdir()
    tifffile.imwrite(images / "film.tif", stack, photometric="rgb", metadata={"axes": "ZTYXS"})
    keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)
    tags = [(33550, 12, 3, (0.3, 0.7, 0)), (33922, 12, 6, (0, 0, 0, 5e5, 4e6, 0)), (34735, 3, 12, keys)]
    tifffile.imwrite(images / "map.tif", scene, extratags=tags)
    for _ in range(2):  # The second export replaces the first.
        assert not trained.predict(images, out, format=format, geojson=True).skipped
    predicted = trained.snapshot().on_images(images)
    for number, given in enumerate([(out, out / "classes.csv"), (out / "outlines",)]):
        project = Project.create(tmp_path / str(number), images)
        project.import_masks(*given)
        for name, plane in [("map", 0), *(("film", plane) for plane in range(6))]:
            assert np.array_equal(project.labels(name, plane), predicted.class_map(name, plane))
