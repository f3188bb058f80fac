"""One history for strokes and edits, and strokes that stay where they were begun."""

import threading

import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import Qt

from rtm_core import Project
from rtm_napari.layers.canvas import Canvas

CONTROL = Qt.KeyboardModifier.ControlModifier
UNDO, REDO = (Qt.Key.Key_Z, CONTROL), (Qt.Key.Key_Z, CONTROL | Qt.KeyboardModifier.ShiftModifier)


@pytest.fixture
def painter(user, show, project):
    show(project)
    user.click(user.steps.paint.new_class, "sky")
    return user


def test_undo_goes_back_through_images_and_edits_whichever_layer_is_selected(painter, project):
    user, layers = painter, painter.viewer.layers
    layers["My labels"].mode = "fill"
    user.drag((20, 20))
    user.press(Qt.Key.Key_N)
    user.controller.edit(lambda project: project.rename_class(1, "air"))
    layers["My labels"].mode = "paint"
    user.drag((20, 20), (20, 60))
    user.press(Qt.Key.Key_N)

    user.press(*UNDO)
    assert (user.controller.image, project.labelled) == ("scene_02", ("scene_01",))
    layers.selection.active = layers["scene_02"]
    user.press(*UNDO)
    assert project.classes[0].name == "sky"
    layers.selection.active = layers["Region borders"]
    user.press(*UNDO)
    assert (user.controller.image, project.labelled) == ("scene_01", ())
    assert not user.layer("My labels").any()
    layers.selection.active = layers["scene_01"]
    user.press(*REDO)
    assert user.layer("My labels").all() and Project.open(project.folder).labels("scene_01").all()


def test_the_users_own_layers_keep_their_undo(painter, project):
    painter.drag((20, 20), (20, 60))
    own = painter.viewer.add_labels(np.zeros((9, 9), np.uint8))
    own.paint((4, 4), 1)
    painter.press(*UNDO)
    painter.viewer.add_points()
    painter.press(*UNDO)
    assert not own.data.any() and project.labelled


def test_with_live_retraining_undo_takes_back_the_stroke_and_its_model(user, show, trained):
    show(trained)
    user.steps.paint.live.setChecked(True)
    user.pick_class("water")
    seen = [(trained.labels("scene_01"), trained.state.model)]
    for row in (10, 30):
        user.drag((row, 10), (row, 80))
        seen.append((trained.labels("scene_01"), trained.state.model))
    assert len({model.topics for _, model in seen}) == 3
    for keys, index in ((UNDO, 1), (UNDO, 0), (REDO, 1), (REDO, 2)):
        user.press(*keys)
        assert np.array_equal(user.layer("My labels"), seen[index][0])
        assert trained.state.model == seen[index][1] and not trained.stale
        assert np.array_equal(user.layer("Classes"), trained.class_map("scene_01"))


def test_a_stroke_that_is_saved_half_way_is_one_step(painter, project):
    user, strokes = painter, Canvas.of(painter.controller).strokes
    user.drag((90, 20), (90, 60))
    first = project.labels("scene_01")
    user.hold((20, 20))
    for column in (40, 60):
        user.move((20, column))
        strokes.reload()
        assert Project.open(project.folder).labels("scene_01")[20, column] == 1
    user.move((20, 80))
    user.release((20, 80))
    assert project.labels("scene_01")[20, 80] == 1
    user.press(*UNDO)
    assert np.array_equal(project.labels("scene_01"), first)


def test_strokes_and_undo_that_wait_for_a_slow_change_keep_their_order(painter, project):
    gate = threading.Event()
    try:
        painter.controller.change("Importing", lambda project, _: gate.wait())
        for row in (20, 60):
            painter.drag((row, 20), (row, 60), wait=False)
        painter.click(painter.steps.bar.undo, wait=False)
    finally:
        gate.set()
    painter.settle()
    assert painter.layer("My labels")[[20, 60], 40].tolist() == [1, 0]
    assert np.array_equal(painter.layer("My labels"), project.labels("scene_01"))


def test_a_stroke_under_way_stays_on_its_image(painter, project):
    painter.hold((20, 20))
    painter.move((20, 60))
    painter.press(Qt.Key.Key_N)
    painter.move((60, 60))
    painter.release((60, 60))
    assert project.labelled == ("scene_01",) and project.labels("scene_01")[20, 40] == 1
    assert not painter.layer("My labels").any()
    painter.drag((20, 20), (20, 60))
    assert project.labelled == ("scene_01", "scene_02")


def test_a_polygon_under_way_stays_on_its_image(painter, project):
    painter.viewer.layers["My labels"].mode = "polygon"
    for corner in ((20, 20), (20, 80), (80, 50)):
        painter.drag(corner)
    painter.press(Qt.Key.Key_N)
    painter.drag((90, 10))
    painter.press(Qt.Key.Key_Return)
    assert project.labelled == ("scene_01",) and project.labels("scene_01")[40, 50] == 1


def test_a_refused_stroke_leaves_the_screen_and_adds_no_class(painter, project, errors):
    painter.drag((20, 20), (20, 60))
    Image.open(project.path("scene_01")).resize((100, 100)).save(project.path("scene_01"))
    Canvas.of(painter.controller).reload()
    painter.settle()
    painter.viewer.layers["My labels"].selected_label = 7
    painter.drag((60, 20), (60, 60))
    assert "changed size" in errors.pop()
    assert not painter.layer("My labels").any() and len(project.classes) == 1
