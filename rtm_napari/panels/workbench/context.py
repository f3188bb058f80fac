"""The context matrix: what lies next to what, and where."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QVBoxLayout

from rtm_core import RtmError
from rtm_core.project import LegendItem
from rtm_core.project.insight import ContextTable, ContextView, context_table, meeting_images, meeting_map
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.panels.watching import LOOKING, NO_TOPICS, Panel
from rtm_napari.panels.workbench.image_list import ImageList
from rtm_napari.panels.workbench.model_layers import spotlight
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.choices import Choice, check_box
from rtm_napari.widgets.controls import action, enable, menu_button, row
from rtm_napari.widgets.drawing import percent
from rtm_napari.widgets.heatmap import Heatmap, Matrix
from rtm_napari.widgets.scales import LIFT, SHARE
from rtm_napari.widgets.text import plain_label, plural

LAYER = "Where they meet"
CHANNEL = "meetings"
HINT = "Each row shows what lies around it. Click a cell to see where."


class ContextPanel(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.by = Choice(
            "One row for each topic, or for each class.",
            self.refresh,
            {"By topic": "topic", "By class": "class"},
        )
        self.source = Choice(
            "Observed counts the borders in the masks. Learned is what the model expects (its matrix c).",
            self.refresh,
            {"Observed": "observed", "Learned": "learned"},
        )
        self.measure = Choice(
            "Probability is the share of a row's neighbours. Lift is how many times chance that is.",
            self.refresh,
            {"Probability": "probability", "Lift": "lift"},
        )
        self.diagonal = check_box(
            "Show the diagonal",
            "Also count a topic's borders with itself. They are most of all borders, and can drown the rest.",
            self.refresh,
        )
        self.save, self.formats = menu_button("Save", "Save the matrix as it is shown.")
        action(self.formats, "As a picture…", "A PNG file.", partial(self._ask_where, "png"))
        action(
            self.formats, "As a table…", "A CSV file with one line per cell.", partial(self._ask_where, "csv")
        )
        self.heatmap = Heatmap()
        self.caption = plain_label(HINT)
        self.images = ImageList(controller, "The images where the two meet, the longest border first.")
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.by, self.source, self.measure))
        layout.addLayout(row(self.diagonal, self.save, stretch=self.diagonal))
        layout.addWidget(self.heatmap, 1)
        layout.addWidget(self.caption)
        layout.addWidget(self.images)
        self.table: ContextTable | None = None
        self._pair: tuple[LegendItem, LegendItem] | None = None
        self.heatmap.clicked.connect(self._on_cell)
        self.surveys.dropped.connect(self.let_go)

    def refresh(self) -> None:
        project, survey = self.controller.project, self.surveys.survey
        self.table = None
        if project and survey:
            view = ContextView(
                self.by.value, self.source.value, self.measure.value, self.diagonal.isChecked()
            )
            self.table = table = context_table(project.snapshot(), survey, view)
            scale = LIFT if view.measure == "lift" else SHARE
            matrix = Matrix(table.items, table.items, table.values, scale, partial(_describe, table))
            self.heatmap.show_matrix(matrix, "Every topic is ignored.")
        else:
            self.heatmap.show_matrix(None, LOOKING if self.has_topics else NO_TOPICS)
        enable(self.save, None if self.heatmap.matrix else "There is no matrix to save yet.")
        self._show_pair()

    def hideEvent(self, event: QHideEvent | None) -> None:
        super().hideEvent(event)
        self.let_go()

    def let_go(self) -> None:
        """Stop highlighting the chosen cell."""
        if self._pair:
            self._pair = None
            self.controller.cancel(CHANNEL)
            Canvas.of(self.controller).overlays.hide(LAYER)
        self.heatmap.chosen = None
        self.heatmap.viewport().update()
        self.caption.setText(HINT)
        self.images.show_images({})

    def save_as(self, path: Path) -> None:
        """Write a table if the name ends in .csv, and otherwise a picture."""
        assert self.table
        try:
            if path.suffix.lower() == ".csv":
                self.table.save(path)
            elif not self.heatmap.picture().save(str(path), "PNG"):
                raise RtmError(f"{path} could not be written. Choose another folder.")
        except RtmError as error:
            self.controller.report(error)
        else:
            self.controller.noted.emit(f"Saved {path.name}.")

    def _on_cell(self, row: int, column: int) -> None:
        if self.table is None or self.heatmap.chosen == (row, column):
            self.let_go()
            return
        first, second = self._pair = self.table.items[row], self.table.items[column]
        self._show_pair(go=True)
        self.controller.select_topic(None)
        spotlight(self.controller, LAYER, partial(meeting_map, first=first.topics, second=second.topics))

    def _show_pair(self, go: bool = False) -> None:
        """With `go`, leave an image in which the two do not meet."""
        table, survey = self.table, self.surveys.survey
        if not (table and survey and self._pair and all(item in table.items for item in self._pair)):
            self.let_go()
            return
        first, second = self._pair
        self.heatmap.chosen = (table.items.index(first), table.items.index(second))
        self.heatmap.viewport().update()

        def show(found: dict[str, float]) -> None:
            where = f"in {plural(len(found), 'image')}" if found else "nowhere"
            self.caption.setText(f"{first.title} meets {second.title} {where}. Click again to clear.")
            self.images.show_images(
                {name: f"{length:,.0f} pixels of border" for name, length in found.items()}
            )
            if go and found and self.controller.image not in found:
                self.controller.go_to(next(iter(found)))

        self.controller.run(CHANNEL, lambda *_: dict(meeting_images(survey, first, second)), show)

    def _ask_where(self, suffix: str) -> None:
        if path := dialogs.new_file(
            self, "Save the context matrix", Path(f"context.{suffix}"), f"*.{suffix}"
        ):
            self.save_as(path)


def _describe(table: ContextTable, row: int, column: int) -> str:
    around, neighbour, value = table.items[row].title, table.items[column].title, table.values[row, column]
    if table.view.measure == "lift":
        return f"{neighbour} lies next to {around} {value:.2f} times as often as by chance."
    return f"{percent(value)} of what lies around {around} is {neighbour}."
