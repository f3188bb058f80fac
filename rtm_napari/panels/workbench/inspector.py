"""The region inspector: why the region under the cursor got its topic."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtGui import QHideEvent, QPixmap, QShowEvent
from qtpy.QtWidgets import QLabel, QVBoxLayout

from rtm_core.arrays import Array
from rtm_core.progress import Progress
from rtm_core.project import LegendItem
from rtm_core.project.insight import Explanation, Place, explain, region_thumbnail
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.panels.watching import NO_TOPICS, Panel
from rtm_napari.panels.workbench.model_layers import LayerChoices
from rtm_napari.widgets.controls import row
from rtm_napari.widgets.drawing import as_image, percent
from rtm_napari.widgets.heatmap import Heatmap, Matrix
from rtm_napari.widgets.scales import SUPPORT
from rtm_napari.widgets.text import plain_label, plural

if TYPE_CHECKING:
    from rtm_core.project import Snapshot

SIDE = 80
CHANNEL = "inspect"
WORDS = {
    "appearance": ("Appearance", "how it looks"),
    "context": ("Context", "what lies around it"),
    "mix": ("Image mix", "what the rest of the image holds"),
    "location": ("Location", "where in the image it is"),
    "labels": ("Labels", "what you painted"),
}


class InspectorPanel(Panel):
    needs_survey = False

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, [controller.labels_changed, controller.image_changed])
        self.picture = QLabel()
        self.picture.setFixedSize(SIDE, SIDE)
        self.summary = plain_label()
        self.heatmap = Heatmap()
        self.layers = LayerChoices(controller)
        layout = QVBoxLayout(self)
        layout.addWidget(self.layers)
        layout.addLayout(row(self.picture, self.summary, stretch=self.summary))
        layout.addWidget(self.heatmap, 1)
        self.explanation: Explanation | None = None
        self._place: Place | None = None
        self._throttle = QTimer(self, singleShot=True, interval=60)
        self._throttle.timeout.connect(self._follow_cursor)

    def refresh(self) -> None:
        place, controller = self._place, self.controller
        if self.has_topics and place and (place.image, place.plane) == (controller.image, controller.plane):
            controller.run(CHANNEL, partial(_look, place), self._show)
        else:
            controller.cancel(CHANNEL)
            self._show(None)

    def showEvent(self, event: QShowEvent | None) -> None:
        super().showEvent(event)
        self.controller.viewer.cursor.events.position.connect(self._on_cursor)

    def hideEvent(self, event: QHideEvent | None) -> None:
        super().hideEvent(event)
        self.controller.viewer.cursor.events.position.disconnect(self._on_cursor)

    def _on_cursor(self, event: Any = None) -> None:
        if not self._throttle.isActive():
            self._throttle.start()

    def _follow_cursor(self) -> None:
        """Off the image the last region stays, so that the user can move over and read it."""
        controller = self.controller
        if controller.workers.jobs(CHANNEL):
            self._throttle.start()
        elif controller.image and (
            pixel := Canvas.of(controller).data_position(controller.viewer.cursor.position)
        ):
            self._place = Place(controller.image, controller.plane, *pixel)
            self.refresh()

    def _show(self, answer: tuple[Explanation, Array] | None) -> None:
        self.explanation = answer[0] if answer else None
        self.picture.setVisible(answer is not None)
        if answer is None:
            self.summary.clear()
            hint = "Point at the image to see why a region got its topic."
            self.heatmap.show_matrix(None, hint if self.has_topics else NO_TOPICS)
            return
        explanation, pixels = answer
        self.picture.setPixmap(QPixmap.fromImage(as_image(pixels)))
        self.summary.setText(_summary(explanation))
        self.heatmap.show_matrix(_matrix(explanation))


def _look(place: Place, snapshot: Snapshot, progress: Progress) -> tuple[Explanation, Array] | None:
    explanation = explain(snapshot, place)
    return (explanation, region_thumbnail(snapshot, explanation.region, SIDE)) if explanation else None


def _summary(explanation: Explanation) -> str:
    best, *others = explanation.candidates
    text = f"This region of {plural(explanation.pixels, 'pixel')} is most likely {best.topic.title}."
    if others:
        factor = max(WORDS, key=lambda name: best.support[name] - others[0].support[name])
        text += f" It beats {others[0].topic.title} mostly by {WORDS[factor][1]}."
    return text


def _matrix(explanation: Explanation) -> Matrix:
    candidates = explanation.candidates
    values = np.array([[one.support[factor] for one in candidates] for factor in WORDS])

    def describe(row: int, column: int) -> str:
        value, title = values[column, row], candidates[row].topic.title
        side = "for" if value >= 0 else "against"
        return f"{list(WORDS.values())[column][1].capitalize()} counts {abs(value):.2f} nats {side} {title}."

    rows = [replace(one.topic, title=f"{one.topic.title}: {percent(one.probability)}") for one in candidates]
    return Matrix(
        rows, [LegendItem(WORDS[factor][0], "", ()) for factor in WORDS], values.T, SUPPORT, describe
    )
