import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

import cells
from rtm_napari.layers.canvas import Canvas


def count(user, project):
    user.controller.set_project(project)
    user.settle()
    user.pick_class("cell")
    user.click(user.steps.paint.ticks.boxes["count"])


def test_a_counting_job(user, tmp_path):
    count(user, cells.trained(tmp_path))
    ticks = user.steps.paint.ticks
    assert ticks.count.text() == "5 objects" and user.layer("Objects").max() == 5
    assert user.steps.scroll_area.verticalScrollBar().maximum() == 0
    user.pick_class("ground")
    user.click(ticks.boxes["background"])
    assert user.viewer.layers["Classes"].get_color(cells.GROUND)[3] == 0
    user.pick_class("cell")
    user.click(ticks.details)
    panel = user.steps.workbench.objects

    panel.splitting.setValue(0)
    user.settle()
    assert (
        panel.ticks.count.text() == "4 objects" and panel.rows.rowCount() == panel.histogram.counts.sum() == 4
    )
    panel.table.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    QTest.mouseClick(panel.histogram, Qt.MouseButton.LeftButton, pos=QPoint(panel.histogram.width() - 2, 9))
    user.settle()
    assert panel.table.currentIndex().row() == 0
    assert np.allclose(np.argwhere(user.layer("Look here")).mean(0), (24, 34), atol=2)

    centre = Canvas.of(user.controller).shelf.camera.center
    user.click(panel.tools["cut"])
    user.drag((52, 90), (68, 90), (84, 90))
    assert user.layer("Objects").max() == 5
    user.click(panel.tools["join"])
    user.drag((28, 96), (50, 96), (68, 96))
    ids = user.layer("Objects")
    assert ids[28, 96] == ids[68, 96] != ids[68, 84]
    assert Canvas.of(user.controller).shelf.camera.center == centre
    for _ in range(3):
        user.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert panel.splitting.value() == 10 and panel.rows.rowCount() == 5 and not user.project.state.corrections

    user.click(panel.ticks.boxes["count"])
    assert "Objects" not in user.viewer.layers and not panel.tools["join"].isChecked()


def test_layers_are_whole_from_the_side_and_in_3d(user, tmp_path):
    project = cells.trained(tmp_path)
    project.add_images([cells.save_film(tmp_path / "film.tif")])
    count(user, project)
    user.controller.go_to("film", 9)
    user.settle()
    assert user.steps.paint.ticks.count.text() == "5 objects"
    classes = np.stack([project.class_map("film", plane) for plane in range(9, 18)])
    objects = project.objects("film", 9)
    ids = np.stack([objects.ids(plane) for plane in range(9, 18)])

    def on_screen(name):
        return user.viewer.layers[name]._slice.image.raw

    user.viewer.dims.order = (0, 2, 1, 3)
    user.viewer.dims.set_current_step(2, 24)
    user.settle()
    assert np.array_equal(on_screen("Classes"), classes[:, 24]) and np.array_equal(
        on_screen("Objects"), ids[:, 24]
    )
    user.viewer.dims.order = (0, 1, 2, 3)
    user.viewer.dims.ndisplay = 3
    user.settle()
    assert np.array_equal(on_screen("Classes"), classes) and np.array_equal(on_screen("Objects"), ids)
    assert on_screen("Topics").all()


def test_everything_else_is_background(user, discovered):
    user.controller.set_project(discovered)
    user.settle()
    user.name_topic(discovered.topics[0].id, "sky")
    user.click(user.steps.topics.rest)
    assert not discovered.legend.unnamed and len(discovered.legend.backgrounds) == 1
    assert not user.steps.topics.rest.isVisible()
