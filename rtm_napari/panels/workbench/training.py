"""How training went: its progress, what it changed, and how accurate it is on strokes held out."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QLabel, QVBoxLayout

from rtm_core.project.insight import Changes, HeldOut, change_map, compare, held_out, obstacle
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.panels.watching import NO_TOPICS, Panel
from rtm_napari.panels.workbench.image_list import ImageList
from rtm_napari.panels.workbench.model_layers import spotlight
from rtm_napari.widgets.choices import check_box
from rtm_napari.widgets.controls import button, enable, explain, row
from rtm_napari.widgets.curve import Curve
from rtm_napari.widgets.drawing import percent
from rtm_napari.widgets.heatmap import Heatmap, Matrix
from rtm_napari.widgets.scales import SHARE
from rtm_napari.widgets.text import plain_label, plural

if TYPE_CHECKING:
    from rtm_core.project import Snapshot

LAYER = "Changed"
COMPARE, ESTIMATE = "compare", "estimate"
NO_EARLIER = "After the next retrain, this shows what it changed."
MOVES = 3


class TrainingPanel(Panel):
    needs_survey = False

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, [controller.labels_changed])
        self.curve = Curve()
        explain(
            self.curve, "How well the model explains the images after each round. Level means it has settled."
        )
        self.changes = plain_label()
        self.show_changes = check_box("Show", "Light up the pixels that changed.", self._update_layer)
        self.images = ImageList(controller, "The images that changed most.")
        self.estimate = button(
            "Estimate", "Predict the strokes on some images from those on the others.", self._estimate
        )
        self.accuracy = plain_label()
        self.confusion = Heatmap()
        layout = QVBoxLayout(self)
        layout.setSpacing(4)
        self._curve_heading = _heading("Fit to the images")
        layout.addWidget(self._curve_heading)
        layout.addWidget(self.curve)
        layout.addLayout(row(title := _heading("What changed"), self.show_changes, stretch=title))
        layout.addWidget(self.changes)
        layout.addWidget(self.images)
        layout.addLayout(row(title := _heading("Accuracy on your strokes"), self.estimate, stretch=title))
        layout.addWidget(self.accuracy)
        layout.addWidget(self.confusion, 1)
        self._before: Snapshot | None = None
        self._latest: Snapshot | None = None
        self._compared = False
        self._estimated: tuple[HeldOut, int] | None = None
        for signal in (controller.project_changed, controller.model_changed, controller.legend_changed):
            signal.connect(self._remember)
        self._remember()

    def refresh(self) -> None:
        project = self.controller.project
        self.curve.show_values(project.model.history if project and project.model else [])
        for part in (self._curve_heading, self.curve):
            part.setVisible(len(self.curve.values) > 2)
        enable(self.show_changes, None if self._before else NO_EARLIER)
        if not (self._before and self._latest):
            self.changes.setText(NO_EARLIER)
            self.images.show_images({})
        elif not self._compared:
            self._compared = True
            self.changes.setText("Comparing…")
            self.controller.run(COMPARE, partial(compare, self._before), self._show_changes)
        reason = obstacle(project.snapshot()) if project else NO_TOPICS
        enable(self.estimate, reason)
        self._show_estimate(reason)

    def hideEvent(self, event: QHideEvent | None) -> None:
        super().hideEvent(event)
        self.show_changes.setChecked(False)

    def _remember(self) -> None:
        """Keep the model before this one, even while hidden. A snapshot costs next to nothing."""
        project, latest = self.controller.project, self._latest
        self._latest = now = project.snapshot() if project else None
        if not (now and latest and now.folder == latest.folder):
            self._before = self._estimated = None
        elif now.model is not latest.model:
            self._before = latest if latest.model and now.model else None
        else:
            return
        self._compared = False
        self.controller.cancel(COMPARE)
        if self.show_changes.isChecked():
            self._update_layer()

    def _show_changes(self, changes: Changes) -> None:
        total = len(self._latest.images) if self._latest else 0
        sample = "" if len(changes.images) == total else f", in a sample of {len(changes.images)} images"
        lines = [f"{percent(changes.share)} of the pixels changed{sample}."]
        lines += [f"  {m.source.title} → {m.target.title}: {percent(m.share)}" for m in changes.moves[:MOVES]]
        self.changes.setText("\n".join(lines))
        self.images.show_images({name: percent(share) for name, share in changes.images.items() if share})

    def _update_layer(self) -> None:
        if self._before and self.show_changes.isChecked():
            spotlight(self.controller, LAYER, partial(change_map, self._before))
        else:
            self.show_changes.setChecked(False)
            Canvas.of(self.controller).overlays.hide(LAYER)

    def _estimate(self) -> None:
        def keep(answer: tuple[HeldOut, int]) -> None:
            self._estimated = answer
            self.refresh()

        self.controller.run(
            ESTIMATE,
            lambda snapshot, progress: (held_out(snapshot, progress), snapshot.revision),
            keep,
            "Estimating accuracy",
        )

    def _show_estimate(self, obstacle: str | None) -> None:
        project = self.controller.project
        if not (self._estimated and project):
            self.accuracy.setText(
                obstacle or "Press Estimate to check each painted image against the others."
            )
            self.confusion.show_matrix(None)
            return
        result, revision = self._estimated
        dated = "" if revision == project.revision else " This was before your latest changes."
        self.accuracy.setText(
            f"{percent(result.accuracy)} of painted pixels are predicted right when their image is held out. "
            f"Rows are what you painted, columns what was predicted.{dated}"
        )
        describe = partial(_describe, result)
        self.confusion.show_matrix(Matrix(result.classes, result.classes, result.rates, SHARE, describe))


def _heading(text: str) -> QLabel:
    label = plain_label(text, wrap=False)
    label.setStyleSheet("font-weight: bold;")
    return label


def _describe(result: HeldOut, row: int, column: int) -> str:
    pixels = plural(int(result.confusion[row, column]), "pixel")
    painted, predicted = result.classes[row].title, result.classes[column].title
    return f"{percent(result.rates[row, column])} of {painted} was predicted as {predicted} ({pixels})."
