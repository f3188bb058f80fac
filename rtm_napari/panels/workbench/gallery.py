"""The gallery: one topic across the collection, and labelling many of its regions at once."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtCore import QModelIndex, QSize
from qtpy.QtWidgets import QVBoxLayout

from rtm_core.progress import Progress
from rtm_core.project import legend_items
from rtm_core.project.insight import Region, label_names
from rtm_napari.controller.controller import Controller
from rtm_napari.panels.examples import highlight, region_pictures, visit
from rtm_napari.panels.watching import LOOKING, NO_TOPICS, Panel
from rtm_napari.panels.workbench.grid import Card, ThumbnailGrid
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.choices import Choice
from rtm_napari.widgets.controls import action, enable, list_classes, menu_button, row
from rtm_napari.widgets.text import plain_label, plural

if TYPE_CHECKING:
    from rtm_core import Project

SIDE = 92


class GalleryPanel(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, [controller.selection_changed, controller.labels_changed])
        self.topic = Choice("The topic to show.", lambda: highlight(controller, self.topic.value))
        self.order = Choice(
            "Typical regions show what a topic is. Mistakes are among the least typical.",
            self.refresh,
            {"Most typical first": True, "Least typical first": False},
        )
        self.grid = ThumbnailGrid(region_pictures(controller, SIDE, self), self._card, QSize(SIDE, SIDE), 1)
        self.grid.setSelectionMode(ThumbnailGrid.SelectionMode.ExtendedSelection)
        self.hint = plain_label()
        self.label_as, self.classes = menu_button(
            "Label as", "Give the selected regions a class, as if you had painted them."
        )
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.topic, self.order))
        layout.addWidget(self.grid, 1)
        layout.addLayout(row(self.hint, self.label_as, stretch=self.hint))
        self._listed: tuple[int | None, bool] | None = None
        self._labels: dict[Region, str] = {}
        self.grid.clicked.connect(self._visit)
        self.grid.activated.connect(self._visit)
        self.grid.selectionModel().selectionChanged.connect(self._count_selected)
        self.classes.aboutToShow.connect(self._list_classes)

    def refresh(self) -> None:
        project, survey = self.controller.project, self.surveys.survey
        self.topic.offer(
            {}, [(item, item.topics[0]) for item in legend_items(project.legend, "topic")] if project else []
        )
        if self.controller.selected_topic:
            self.topic.choose(self.controller.selected_topic)
        for control in (self.topic, self.order):
            enable(control, None if self.has_topics else NO_TOPICS)
        wanted = (self.topic.value, self.order.value)
        if survey is None:
            self.grid.show_keys([], LOOKING if self.has_topics else NO_TOPICS)
        elif wanted != self._listed or len(self.grid.selected) < 2:
            # A selection in the making is never shuffled by a newer survey.
            examples = (survey.typical if self.order.value else survey.unusual)[self.topic.value]
            empty = LOOKING if survey.pending else "No region has this topic."
            self.grid.show_keys([example.region for example in examples], empty)
        self._listed = wanted
        self._count_selected()
        self.controller.run("gallery labels", partial(label_names, self.grid.keys), self._show_labels)

    def _show_labels(self, labels: dict[Region, str]) -> None:
        self._labels = labels
        self.grid.viewport().update()

    def _card(self, region: Region) -> Card:
        tile, label = region.tile, self._labels.get(region, "")
        where = f"{tile.image}, plane {tile.plane + 1}" if tile.plane else tile.image
        tip = [where, f"Labelled as {label}" if label else "", "Click to go there."]
        return Card((where,), "\n".join(filter(None, tip)), f"✓ {label}" if label else "")

    def _count_selected(self) -> None:
        count = len(self.grid.selected)
        self.hint.setText(
            f"{plural(count, 'region')} selected" if count > 1 else "Ctrl or Shift selects several."
        )
        enable(self.label_as, None if count else "Select one or more thumbnails first.")

    def _visit(self, index: QModelIndex) -> None:
        if len(self.grid.selected) == 1:
            visit(self.controller, self.grid.keys[index.row()])

    def _list_classes(self) -> None:
        classes = self.controller.project.classes if self.controller.project else ()
        list_classes(self.classes, classes, "Label them as this class.", self._label)
        action(self.classes, "New class…", "Make a class, and label them as that.", self._ask_for_class)

    def _ask_for_class(self) -> None:
        if name := dialogs.text(self, "Name of the new class:"):
            self._label(name)

    def _label(self, name: str) -> None:
        regions = self.grid.selected

        def label(project: Project, progress: Progress) -> None:
            snapshot = project.snapshot()
            places = [region.place(snapshot) for region in regions]
            project.label_regions(places, project.add_class(name).id)

        def done(_: None) -> None:
            self.grid.clearSelection()
            self.controller.noted.emit(f"Labelled {plural(len(regions), 'region')} as {name}.")

        self.controller.change("Labelling regions", label, done)
