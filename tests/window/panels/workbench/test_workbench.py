import numpy as np
import pytest
from qtpy.QtCore import QEvent
from qtpy.QtGui import QHelpEvent, QImage, QTextDocument
from qtpy.QtWidgets import QApplication, QCheckBox, QComboBox, QPushButton, QToolTip

from rtm_core.project.insight.maps import probability_map
from rtm_napari.panels.watching import Surveys
from rtm_napari.panels.workbench.tabs import Workbench
from rtm_napari.widgets import dialogs


@pytest.fixture
def bench(show, hands):
    def bench(project, tab):
        workbench = Workbench(show(project))
        workbench.open_tab(panel := getattr(workbench, tab))
        hands.open(workbench, 340, 640)
        return panel

    return bench


def test_every_tab_works_empty_and_explains_its_controls(controller, show, project, hands):
    workbench = hands.open(Workbench(controller), 340, 640)
    for opened in (None, project):
        show(opened)
        for tab in range(workbench.count()):
            hands.click(workbench.tabBar(), workbench.tabBar().tabRect(tab).center())
            assert workbench.currentIndex() == tab
    assert workbench.overview.grid.keys == list(project.images)
    assert "Discover" in workbench.gallery.grid.message
    for kind in (QPushButton, QComboBox, QCheckBox):
        assert all(control.toolTip() for control in workbench.findChildren(kind))
    assert workbench.minimumSizeHint().width() <= 340 and workbench.minimumSizeHint().height() <= 200


def test_the_gallery_goes_to_regions_and_labels_several(bench, discovered, controller, hands, monkeypatch):
    gallery = bench(discovered, "gallery")
    hands.choose(gallery.topic, "Topic 2")
    assert controller.selected_topic == 2
    hands.choose(gallery.order, "Least typical first")
    regions = gallery.grid.keys
    assert regions == [example.region for example in gallery.surveys.survey.unusual[2]]
    elsewhere = next(row for row, region in enumerate(regions) if region.tile.image != controller.image)
    hands.click_item(gallery.grid, elsewhere)
    assert controller.image == regions[elsewhere].tile.image

    hands.click_item(gallery.grid, elsewhere + 1, add=True)
    monkeypatch.setattr(dialogs, "text", lambda *_: "細胞")
    hands.pick(gallery.label_as, "New class…")
    snapshot, chosen = discovered.snapshot(), regions[elsewhere : elsewhere + 2]
    assert [item.name for item in discovered.classes] == ["細胞"]
    for region in chosen:
        window, mask = region.patch.pixels(snapshot)
        assert snapshot.labels(region.tile.image, window=window)[mask].all()
    painted = sum(snapshot.labels(name).sum() for name in snapshot.images)
    assert painted == sum(region.patch.pixels(snapshot)[1].sum() for region in chosen)
    assert gallery.grid.describe(chosen[0]).badge == "✓ 細胞"


def test_the_overview_filters_sorts_and_opens(bench, trained, controller, hands):
    overview = bench(trained, "overview")
    assert not overview.pictures.get("scene_01").isNull()
    hands.choose(overview.labelled, "No labels")
    assert overview.grid.keys == ["scene_05", "scene_06"]
    hands.click_item(overview.grid, 1)
    assert controller.image == "scene_06"
    hands.choose(overview.labelled, "Labelled or not")
    hands.choose(overview.holding, "sky")
    shares = [np.mean(trained.class_map(name) == 1) for name in overview.grid.keys]
    assert len(shares) > 1 and np.diff(shares).max() < 0.02

    made = []
    overview.grid.describe = lambda key: made.append(key) or overview._card("scene_01")
    overview.grid.show_keys([f"image {number}" for number in range(5000)])
    hands.settle()
    assert 0 < len(set(made)) < 40


def test_the_context_matrix_explains_highlights_and_saves(
    bench, trained, viewer, hands, tmp_path, monkeypatch
):
    trained.rename_class(1, "<i>sky</i>")
    context = bench(trained, "context")
    hands.choose(context.by, "By class")
    viewport, cell = context.heatmap.viewport(), context.heatmap.cell_box(0, 1).center()
    QApplication.sendEvent(viewport, QHelpEvent(QEvent.Type.ToolTip, cell, viewport.mapToGlobal(cell)))
    tip = QTextDocument()
    tip.setHtml(QToolTip.text())
    assert tip.toPlainText() == f"{context.table.values[0, 1]:.0%} of what lies around <i>sky</i> is grass."
    QToolTip.hideText()

    hands.click(viewport, cell)
    assert set(np.unique(viewer.layers["Where they meet"].data)) == {1, 2}
    hands.click_item(context.images, 1)
    assert context.controller.image == context.images.names[1]
    hands.click(viewport, context.heatmap.cell_box(0, 1).center())
    assert "Where they meet" not in viewer.layers

    hands.tick(context.diagonal)
    hands.choose(context.measure, "Lift")
    hands.choose(context.source, "Learned")
    assert (np.diag(context.table.values) > 1).all()
    monkeypatch.setattr(dialogs, "new_file", lambda parent, title, suggestion, kinds: tmp_path / suggestion)
    hands.pick(context.save, "As a table…")
    hands.pick(context.save, "As a picture…")
    assert (tmp_path / "context.csv").read_text().startswith("around,neighbour,lift\n<i>sky</i>,<i>sky</i>,")
    assert QImage(str(tmp_path / "context.png")).width() > 400


def test_the_inspector_follows_the_cursor_and_layers_follow_the_topic(bench, trained, viewer, hands):
    inspector = bench(trained, "inspector")
    assert Surveys.of(inspector.controller).survey is None
    viewer.cursor.position = (4, 4)
    hands.settle()
    assert inspector.explanation.region.index == trained.regions("scene_01")[4, 4]
    assert "most likely sky" in inspector.summary.text()

    for box in inspector.layers.boxes.values():
        hands.tick(box)
    topic = trained.topics[2].id
    inspector.controller.select_topic(topic)
    hands.settle()
    expected = probability_map(trained.snapshot(), "scene_01", 0, None, topic)
    assert np.array_equal(viewer.layers["Topic probability"].data, expected)
    hands.tick(inspector.layers.boxes["Uncertainty"])
    assert "Uncertainty" not in viewer.layers and "Topic context" in viewer.layers


def test_training_shows_its_curve_its_changes_and_its_accuracy(bench, trained, controller, viewer, hands):
    training = bench(trained, "training")
    assert training.curve.values == list(trained.model.history)
    hands.click(training.estimate)
    assert training.confusion.matrix.values.shape == (5, 5)

    sky = trained.class_map("scene_01") == 1
    controller.edit(
        lambda project: project.set_labels("scene_01", sky * np.uint8(project.add_class("new").id))
    )
    controller.retrain()
    hands.settle()
    assert "sky → new" in training.changes.text()
    assert "before your latest changes" in training.accuracy.text()
    hands.tick(training.show_changes)
    assert np.mean(viewer.layers["Changed"].data[sky] == 2) > 0.3


def test_the_model_can_go_while_everything_is_shown(show, project, viewer, hands):
    project.discover(topics=3)
    controller = show(project)
    workbench = hands.open(Workbench(controller), 340, 640)
    for box in workbench.inspector.layers.boxes.values():
        hands.tick(box)
    workbench.open_tab(workbench.context)
    hands.settle()
    hands.click(workbench.context.heatmap.viewport(), workbench.context.heatmap.cell_box(0, 1).center())
    controller.edit(lambda project: project.undo())
    hands.settle()
    assert project.model is None and workbench.context.heatmap.matrix is None
    assert not {"Where they meet", "Uncertainty"} & {layer.name for layer in viewer.layers}
