"""The main dock's other controls."""

import numpy as np
from PIL import Image
from qtpy.QtCore import Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QScrollBar,
)

from rtm_napari.panels.steps.label_menu import NO_LIST, REPLACE, ZERO_CLASS
from rtm_napari.widgets import dialogs


def names(project):
    return [one.name for one in project.classes]


def test_the_dock_fits_and_explains_itself(user, show, discovered):
    steps = user.steps
    assert "Open some images" in steps.discover.discover.toolTip() and steps.images.open_folder.property(
        "next"
    )
    discovered.name_topics({1: "a very long name indeed " * 4, 2: "<b>x</b>"})
    show(discovered)
    dock, page = steps.parentWidget(), steps.scroll_area
    assert dock.width() <= 450 and dock.height() <= 700 and user.canvas.width() > 500
    assert not page.verticalScrollBar().maximum() and not page.horizontalScrollBar().maximum()
    for kind in (QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox):
        for control in steps.findChildren(kind):
            own = not isinstance(control, QScrollBar) and not steps.topics.table.isAncestorOf(control)
            if own and control not in steps.banner.buttons:
                assert len(control.toolTip()) > 15, control
    assert "&lt;b&gt;x" in steps.paint.classes.item(1).toolTip()
    user.click(steps.images.regions_link)
    assert page.verticalScrollBar().maximum() and not page.horizontalScrollBar().maximum()


def test_the_brush_follows_the_working_scale_until_it_is_set(user, show, project):
    def size_at(scale):
        user.controller.edit(lambda project: project.configure(scale=scale))
        user.settle()
        return user.viewer.layers["My labels"].brush_size

    user.controller.prepare = lambda: None
    show(project)
    assert [size_at(scale) for scale in (0.25, 2, 0.5)] == [40, 10, 20]
    user.viewer.layers["My labels"].brush_size = 3
    assert size_at(0.25) == 3


def test_the_slider_discovering_in_the_rest_and_keys(user, show, discovered):
    show(discovered)
    panel, layers = user.steps.discover, user.viewer.layers
    assert panel.count.value() == 5
    QTest.keyClick(panel.slider, Qt.Key.Key_Left)
    user.settle()
    assert len(discovered.topics) == 4
    assert np.array_equal(user.layer("Topics"), discovered.topic_map("scene_01"))
    user.click(user.steps.bar.undo)
    assert len(discovered.topics) == panel.count.value() == 5

    user.name_topic(1, "one")
    user.name_topic(2, "two")
    user.choose(panel.menu, "Discover in the rest")
    assert {topic.id for topic in discovered.topics} & {1, 2, 3, 4, 5} == {1, 2}

    user.press(Qt.Key.Key_W)
    assert layers["My labels"].selected_label == 2 and layers["My labels"].mode == "paint"
    QTest.keyClick(panel.discover, Qt.Key.Key_H)
    assert [layer.name for layer in layers if layer.visible] == ["scene_01", "My labels"]
    user.press(Qt.Key.Key_H)
    user.press(Qt.Key.Key_J)
    assert user.steps.questions.asked
    user.click(user.steps.questions.done)

    user.click(panel.advanced_link)
    panel.advanced.fields["model"].value = "lda"
    user.click(panel.discover)
    assert discovered.model.settings.model == "lda"


def test_editing_classes_and_labels_can_be_undone(user, show, trained):
    show(trained)
    paint, undo = user.steps.paint, user.steps.bar.undo
    before = trained.labels("scene_01")
    user.pick_class("sky")
    user.choose(paint.classes.menu, "Rename", "細胞")
    user.choose(paint.classes.menu, "Change colour", "#ff0000")
    assert np.allclose(user.viewer.layers["Classes"].get_color(1), (1, 0, 0, 1))
    user.choose(paint.classes.menu, "Merge into", "grass")
    assert np.array_equal(user.layer("My labels"), np.where(before == 1, 2, before))
    user.pick_class("grass")
    user.choose(paint.classes.menu, "Delete")
    assert names(trained) == ["path", "house", "water"] and not np.isin(user.layer("Classes"), (1, 2)).any()
    user.click(undo)
    user.click(undo)
    assert names(trained)[0] == "細胞" and np.array_equal(user.layer("My labels"), before)

    user.controller.go_to("scene_05")
    user.pick_class("water")
    user.press(Qt.Key.Key_K)
    regions = trained.regions("scene_05")
    user.drag((70, 70))
    assert np.array_equal(user.layer("My labels"), (regions == regions[70, 70]) * 5)
    user.choose(paint.menu, "Accept")
    assert user.layer("My labels").all() and "scene_05" in trained.complete
    user.choose(paint.menu, "This image is complete")
    user.choose(paint.menu, "Give this image a category", "a&b")
    assert not trained.complete and trained.categories == {"scene_05": "a&b"}
    assert user.steps.images.facts.text() == "done, category: a&b"


def test_importing_masks_asks_about_zero_and_overwriting(user, show, trained, tmp_path):
    show(trained)
    mask = np.zeros(trained.shape("scene_01"), np.uint8)
    mask[:40] = 255
    Image.fromarray(mask).save(tmp_path / "scene_01_mask.png")
    before, menu = trained.labels("scene_01"), user.steps.paint.menu
    user.choose(menu, "Import masks", tmp_path, NO_LIST, ZERO_CLASS, "grass", None)
    assert np.array_equal(trained.labels("scene_01"), before)
    user.choose(menu, "Import masks", tmp_path, NO_LIST, ZERO_CLASS, "grass", REPLACE)
    assert np.array_equal(user.layer("My labels") == 2, mask == 0) and "1 image" in user.banner


def test_exports_the_report_and_a_saved_model(user, show, trained, errors, tmp_path):
    show(trained)
    panel, images = user.steps.export, trained.folder.parent / "images"
    user.click(panel.options_link)
    user.click(panel.form.fields["areas"].native)
    user.click(panel.export, tmp_path / "out")
    assert "water" in (tmp_path / "out" / "areas.csv").read_text("utf-8")
    user.click(panel.export, images)
    assert len(errors) == 1
    errors.clear()
    user.choose(panel.menu, "Save a report", tmp_path / "report.html")
    assert "water" in (tmp_path / "report.html").read_text("utf-8")

    user.choose(panel.menu, "Save the model", tmp_path / "model.rtm")
    show(None)
    user.choose(panel.menu, "Apply a saved model", tmp_path / "model.rtm", images, tmp_path / "again")
    assert np.array_equal(Image.open(tmp_path / "again" / "scene_06.png"), trained.class_map("scene_06"))


def test_naparis_menus_open_a_sample_and_a_project(user, classic, project):
    menu = user.viewer.window.plugins_menu
    menu.aboutToShow.emit()
    assert "Make masks (Region Topics)" in [entry.text() for entry in menu.actions()]
    user.viewer.open_sample("rtm-napari", "scenes")
    user.settle()
    assert len(user.project.images) >= 12 and user.project.is_scratch
    assert [layer.name for layer in user.viewer.layers] == ["scene_01", "Region borders", "My labels"]
    user.viewer.open(project.folder / "project.json", plugin="rtm-napari")
    user.settle()
    assert user.project.folder == project.folder


def test_a_question_shows_text_as_it_is(qtbot):
    def answer():
        box = QApplication.activeModalWidget()
        assert box.textFormat() == Qt.TextFormat.PlainText
        (second,) = [button for button in box.buttons() if button.text() == "b&&c"]
        QTest.mouseClick(second, Qt.MouseButton.LeftButton)

    QTimer.singleShot(0, answer)
    assert dialogs.choice(None, "<b>x</b>?", ["a", "b&c"]) == "b&c"
