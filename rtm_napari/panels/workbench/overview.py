"""The overview: every image under its prediction, sorted and filtered by what it holds."""

from __future__ import annotations

from qtpy.QtCore import QModelIndex, QSize
from qtpy.QtWidgets import QVBoxLayout

from rtm_core.project import legend_items
from rtm_core.project.insight import Entry, Query, image_thumbnail, list_images
from rtm_napari.controller.controller import Controller
from rtm_napari.panels.pictures import Pictures
from rtm_napari.panels.watching import LOOKING, NO_TOPICS, Panel
from rtm_napari.panels.workbench.grid import Card, ThumbnailGrid
from rtm_napari.widgets.choices import Choice
from rtm_napari.widgets.controls import enable, row
from rtm_napari.widgets.drawing import percent
from rtm_napari.widgets.text import plain_label, plural

PICTURE = QSize(96, 76)
CHANNEL = "overview"
ORDERS = {
    "By name": "name",
    "Least sure first": "least confident",
    "Most sure first": "most confident",
    "Largest share first": "share",
    "Labelled first": "labelled",
}


class OverviewPanel(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, [controller.labels_changed])
        self.holding = Choice("List only the images that hold this class or topic.", self._on_holding)
        self.labelled = Choice(
            "List the images that you have labelled, or those that you have not.",
            self.refresh,
            {"Labelled or not": None, "Has labels": True, "No labels": False},
        )
        self.order = Choice(
            "The order of the images. Sureness compares images that hold the same number of classes. "
            "Share is that of the class or topic chosen above.",
            self.refresh,
            ORDERS,
        )
        self.tint = Choice(
            "What the thumbnails are coloured by. Topics with no name keep their own colour.",
            self._retint,
            {"Class colours": "class", "Topic colours": "topic", "No colours": None},
        )
        self._by = self.tint.value
        self.pictures = Pictures(
            controller, lambda snapshot, name: image_thumbnail(snapshot, name, 128, self._by), self
        )
        self.grid = ThumbnailGrid(self.pictures, self._card, PICTURE, 2)
        self.count = plain_label()
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.holding, self.labelled))
        layout.addLayout(row(self.order, self.tint))
        layout.addWidget(self.grid, 1)
        layout.addWidget(self.count)
        self._entries: dict[str, Entry] = {}
        self.grid.clicked.connect(self._open)
        self.grid.activated.connect(self._open)
        controller.image_changed.connect(self._mark_open_image)
        controller.model_changed.connect(self.pictures.renew)
        controller.legend_changed.connect(self.pictures.renew)

    def refresh(self) -> None:
        project, survey = self.controller.project, self.surveys.survey
        classes = [item for item in legend_items(project.legend, "class") if item.class_id] if project else []
        topics = legend_items(project.legend, "topic") if project else []
        members = {("class", g.class_id): g for g in classes} | {("topic", g.topics[0]): g for g in topics}
        self.holding.offer({"Any class or topic": None}, [(item, key) for key, item in members.items()])
        for control in (self.holding, self.tint):
            enable(control, None if self.has_topics else NO_TOPICS)
        if project is None:
            self._show([])
            return
        query = Query(members.get(self.holding.value), self.labelled.value, self.order.value)
        self.controller.run(CHANNEL, lambda snapshot, _: list_images(snapshot, survey, query), self._show)

    def _show(self, entries: list[Entry]) -> None:
        project, survey = self.controller.project, self.surveys.survey
        total = len(project.images) if project else 0
        looking = self.has_topics and (survey is None or bool(survey.pending))
        self._entries = {entry.name: entry for entry in entries}
        empty = "Open a folder of images first." if not total else LOOKING if looking else "No image matches."
        self.grid.show_keys(list(self._entries), empty)
        listed = plural(total, "image") if len(entries) == total else f"{len(entries):,} of {total:,} images"
        self.count.setText(f"{listed}. {LOOKING}" if looking else listed)
        self._mark_open_image()

    def _card(self, name: str) -> Card:
        entry = self._entries[name]
        figure, tip = entry.mostly or "", [name]
        if entry.mostly:
            tip.append(f"Mostly {entry.mostly}.")
        if sure := entry.confidence:
            peers = f"{plural(sure.among, 'image')} with {plural(sure.classes, 'class', 'classes')}"
            tip.append(f"Sureness: number {sure.rank} of the {peers}.")
            if "confident" in self.order.value:
                figure = f"{sure.rank} of {sure.among}"
        if entry.share is not None:
            figure = percent(entry.share)
            tip.append(f"{self.holding.currentText()} covers {figure}.")
        return Card(
            (name, figure), "\n".join([*tip, "Click to open it."]), "labels" if entry.labelled else ""
        )

    def _on_holding(self) -> None:
        if self.holding.value and self.order.value == "name":
            self.order.choose("share")
        self.refresh()

    def _retint(self) -> None:
        self._by = self.tint.value
        self.pictures.renew()

    def _open(self, index: QModelIndex) -> None:
        self.controller.go_to(self.grid.keys[index.row()])

    def _mark_open_image(self) -> None:
        self.grid.mark(self.controller.image)
