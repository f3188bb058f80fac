"""Labels, classes and undo, with no model."""

import numpy as np
import pytest

from rtm_core import Project, RtmError
from rtm_core.colors import lab, palette
from rtm_core.images.window import Window
from rtm_core.project.storage.sparse_mask import SparseMask


def block(value, shape=(5, 5)):
    return np.full(shape, value, np.uint8)


def test_a_canvas_behaves_like_an_array():
    random = np.random.default_rng(0)
    shape = (1100, 2100)
    canvas, dense = SparseMask.blank("x", shape), np.zeros((2, *shape), np.uint8)
    for _ in range(12):
        rows, columns = (np.sort(random.choice(side + 1, 2, replace=False)).tolist() for side in shape)
        window, plane = Window(rows[0], columns[0], rows[1], columns[1]), int(random.integers(2))
        value = random.integers(3)
        canvas = canvas.written(plane, window, block(value, window.shape))
        dense[plane][window.slices] = value
        assert np.array_equal(canvas.read(plane, Window.whole(shape)), dense[plane])
    assert canvas.values == set(np.unique(dense)) - {0}


def test_labels_are_there_on_reopening_and_erasing_removes_their_files(small):
    small.set_labels("b", block(2), origin=(10, 20))
    reopened = Project.open(small.folder)
    assert reopened.labelled == ("b",)
    assert reopened.labels("b").sum() == 50
    assert (reopened.labels("b", window=Window(10, 20, 15, 25)) == 2).all()
    small.set_labels("b", block(0, (40, 60)))
    assert small.labelled == ()
    assert not list((small.folder / "labels").iterdir())


def test_a_stroke_on_a_large_stack_writes_one_small_file(tmp_path, listing):
    project = Project.create(tmp_path / "project", features="classic")
    name = project.add_array("stack", np.zeros((2, 1100, 2100), np.uint8), "ZYX")
    id = project.add_class("cell").id
    for plane in range(2):
        project.set_labels(name, block(id, (1100, 2100)), plane)
    before = listing(project.folder / "labels")
    project.set_labels(name, block(0), plane=1, origin=(1050, 2060))
    (written,) = listing(project.folder / "labels").items() - before.items()
    assert written[1][0] < 5000
    assert project.labels(name, 0).all()
    assert (project.labels(name, 1) == 0).sum() == 25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("z", block(1)), "no image called 'z'"),
        (("a", block(9)), "class 9"),
        (("a", block(1), 3), "no plane 3"),
        (("a", block(1), 0, (38, 0)), "does not fit"),
        (("a", np.full((5, 5), 257)), "0 to 255"),
        (("a", np.ones((5, 5, 2), int)), "one plane"),
    ],
)
def test_wrong_labels_are_refused_and_change_nothing(small, arguments, message):
    revision = small.revision
    with pytest.raises(RtmError, match=message):
        small.set_labels(*arguments)
    assert (small.revision, small.labelled) == (revision, ())


def test_a_snapshot_keeps_the_labels_of_its_moment(small):
    small.set_labels("a", block(1))
    project = Project.open(small.folder)
    snapshot = project.snapshot()
    project.set_labels("a", block(2))
    assert (snapshot.labels("a")[0, 0], project.labels("a")[0, 0]) == (1, 2)


def test_class_ids_never_shift_or_come_back(small):
    water = small.add_class("water")
    small.delete_class(2)
    small.delete_class(water.id)
    assert small.add_class("rock").id == 4
    assert [(item.id, item.name) for item in small.classes] == [(1, "sky"), (4, "rock")]
    with pytest.raises(RtmError, match="already"):
        small.rename_class(4, " sky ")


def test_removing_an_image_can_be_undone_with_its_labels(small):
    small.set_labels("b", block(1))
    small.set_category("b", "day")
    small.remove_images(["b"])
    assert (small.images, small.labelled) == (("a", "c"), ())
    small.undo()
    reopened = Project.open(small.folder)
    assert (reopened.images, reopened.categories) == (("a", "b", "c"), {"b": "day"})
    assert reopened.labels("b").sum() == 25


def test_one_click_labels_exactly_one_region(small):
    regions = small.regions("a")
    small.label_regions([("a", 0, 7, 9)], 2)
    assert np.array_equal(small.labels("a") == 2, regions == regions[7, 9])
    small.undo()
    assert small.labelled == ()


def test_forty_colours_are_far_apart():
    points = lab(palette()[:40])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert distances[np.triu_indices(40, 1)].min() > 20
    assert len(set(palette())) > 500
