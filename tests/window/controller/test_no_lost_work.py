"""Whatever the user does to the window, strokes reach the disk and stay on their own image."""

import errno
import shutil
import threading

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from rtm_core import Project
from rtm_core.project import Snapshot
from rtm_core.project.storage import store
from rtm_napari.launch import open_dock

CONTROL = Qt.KeyboardModifier.ControlModifier


def on_disk(project, name):
    return Project.open(project.folder).labels(name)


def test_strokes_undo_and_redo_save_themselves_and_stay_on_their_image(user, show, project, qtbot):
    show(project)
    user.click(user.steps.paint.new_class, "<b>x</b>")
    user.drag((20, 20), (20, 60))
    assert on_disk(project, "scene_01")[20, 40] == 1
    user.press(Qt.Key.Key_Z, CONTROL)
    qtbot.waitUntil(lambda: not on_disk(project, "scene_01").any())
    user.click(user.steps.bar.redo)
    painted = on_disk(project, "scene_01")
    assert painted[20, 40] == 1

    user.press(Qt.Key.Key_N)
    user.press(Qt.Key.Key_Z, CONTROL)
    user.press(Qt.Key.Key_Z, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert project.labelled == ("scene_01",)
    assert np.array_equal(user.layer("My labels"), painted)

    # A number from napari's own label box, and an array assigned by a script.
    user.viewer.layers["My labels"].selected_label = 7
    user.drag((60, 20), (60, 40))
    assert project.classes[-1].name == "class 7" and on_disk(project, "scene_01")[60, 30] == 7
    user.viewer.layers["My labels"].data = painted * 7
    user.viewer.close()
    assert np.array_equal(on_disk(project, "scene_01"), painted * 7)


def test_renaming_and_deleting_layers_and_closing_the_dock(user, show, trained):
    controller, layers = show(trained), user.viewer.layers
    user.pick_class("water")
    for layer in layers:
        layer.name = f"my {layer.name}"
    user.drag((10, 10), (10, 40))
    layers["my My labels"].data[50:55, 50:55] = 5
    layers.clear()
    assert (on_disk(trained, "scene_01")[[10, 52], [25, 52]] == 5).all()

    user.click(user.steps.paint.retrain)
    user.click(user.steps.paint.tools.brush)
    assert np.array_equal(user.layer("My labels"), trained.labels("scene_01"))
    user.press(Qt.Key.Key_N)
    assert [layer.name for layer in layers] == ["scene_02", "Topics", "Classes", "My labels"]

    user.viewer.window.remove_dock_widget(open_dock(user.viewer))
    user.settle()
    user.drag((12, 10), (12, 40))
    assert on_disk(trained, "scene_02")[12, 25] == 5
    assert open_dock(user.viewer).controller is controller
    user.click(user.steps.images.next)

    # Paint on a prediction would be lost, so the brush moves to the labels.
    layers["Classes"].mode = "paint"
    assert layers.selection.active is layers["My labels"] and layers["Classes"].mode == "pan_zoom"


def test_painting_during_training_and_cancelling(user, show, trained):
    controller, gate = show(trained), threading.Event()

    def slow(snapshot, progress):
        gate.wait()
        return snapshot.train(progress)

    user.pick_class("water")
    user.drag((90, 10), (90, 40))
    try:
        model = trained.model
        controller.learn("Training", slow)
        user.click(user.steps.footer.cancel, wait=False)
        gate.set()
        user.settle()
        assert trained.model is model and not user.steps.footer.cancel.isVisible()

        gate.clear()
        controller.learn("Training", slow)
        controller.change("Importing", lambda project, _: gate.wait())
        user.drag((10, 10), (10, 40), wait=False)
        user.click(user.steps.images.next, wait=False)
        QApplication.processEvents()
    finally:
        gate.set()
    user.settle()
    assert trained.model is not model and trained.stale
    assert on_disk(trained, "scene_01")[10, 25] == 5


def test_a_full_disk_keeps_the_work_in_memory(user, show, project, errors, monkeypatch):
    show(project)
    user.click(user.steps.paint.new_class, "sky")

    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(store, "atomic_write", full)
        user.drag((20, 20), (20, 60))
        user.press(Qt.Key.Key_N)
        user.drag((30, 20), (30, 60))
        assert len(errors) == 1 and "No space left" in errors[0] and "could not be saved" in user.banner
        user.answers.append("Keep napari open")
        assert not user.viewer.window._qt_window.close()
    errors.clear()
    user.take_offer("Try again")
    assert on_disk(project, "scene_01")[20, 40] == on_disk(project, "scene_02")[30, 40] == 1
    assert "could not be saved" not in user.banner


def test_missing_images_are_relinked(user, show, trained, errors, tmp_path):
    labels = trained.labels("scene_01")
    shutil.move(trained.folder.parent / "images", tmp_path / "moved")
    show(Project.open(trained.folder))
    assert "6 images went missing" in user.banner
    errors.clear()
    user.take_offer("Find them", tmp_path / "moved")
    assert np.array_equal(user.layer("My labels"), labels) and user.layer("Classes").all()


def test_images_that_have_appeared_in_the_folder_are_offered(user, classic, project):
    images, bar = project.folder.parent / "images", user.steps.bar
    project.remove_images(["scene_06"])
    (images / "day 2").mkdir()
    shutil.copy(images / "scene_01.png", images / "day 2" / "late.png")
    user.choose(bar.menu, "Open a project", project.folder)
    assert "1 new image" in user.banner and "late.png" in user.banner
    user.take_offer("Add them")
    assert user.project.images[4:] == ("scene_05", "day 2/late") and "new image" not in user.banner

    shutil.copy(images / "scene_01.png", images / "unwanted.png")
    user.choose(bar.menu, "Open a project", project.folder)
    user.take_offer("Leave them out")
    user.choose(bar.menu, "Open a project", project.folder)
    assert len(user.project.images) == 6 and "new image" not in user.banner


@pytest.mark.parametrize("first", ["project", "discovered", "trained"])
def test_opening_another_folder_during_a_discovery(
    user, classic, show, first, request, monkeypatch, tmp_path
):
    project, gate = request.getfixturevalue(first), threading.Event()
    shutil.copy(project.path("scene_01"), tmp_path / "other.png")
    controller, model, discover = show(project), project.state.model, Snapshot.discover
    user.steps.show_workbench()
    monkeypatch.setattr(
        Snapshot, "discover", lambda *given, **named: gate.wait() and discover(*given, **named)
    )
    try:
        user.click(user.steps.discover.discover, wait=False)
        user.steps.opener.open(tmp_path)
        request.getfixturevalue("qtbot").waitUntil(lambda: controller.image == "other", timeout=60_000)
    finally:
        gate.set()
    user.settle()
    assert (user.project.images, user.project.topics, project.state.model) == (("other",), (), model)
    assert "Topics" not in user.viewer.layers and not controller.busy


def test_work_begun_without_a_project_is_found_again(user, classic, project):
    images, bar = project.folder.parent / "images", user.steps.bar
    user.click(user.steps.images.open_folder, images)
    user.click(user.steps.paint.new_class, "sky")
    user.drag((20, 20), (20, 60))
    first = user.project.folder

    user.choose(bar.menu, "Start over")
    assert user.project.folder != first and not user.layer("My labels").any()
    user.choose(bar.earlier, f"{images.parent.name}/images")
    assert user.project.folder == first and user.layer("My labels")[20, 40] == 1

    user.choose(bar.menu, "Open a project", project.folder)
    user.choose(bar.menu, "Open a folder", images)
    assert user.project.folder == first
