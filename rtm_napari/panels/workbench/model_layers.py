"""The optional layers that show what the model computes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QVBoxLayout, QWidget

from rtm_core.arrays import Array
from rtm_core.project import legend_items
from rtm_core.project.insight import context_map, probability_map, uncertainty_map
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.layers.shelf import label_colors
from rtm_napari.panels.watching import NO_TOPICS
from rtm_napari.widgets.choices import Choice, check_box
from rtm_napari.widgets.controls import enable, row
from rtm_napari.widgets.text import plain_label

if TYPE_CHECKING:
    from rtm_napari.layers.overlays import Compute

PROBABILITY, CONTEXT, UNCERTAINTY = "Topic probability", "Topic context", "Uncertainty"
PURPOSES = {
    UNCERTAINTY: "Bright where the model cannot decide between two classes.",
    PROBABILITY: "Bright where the chosen topic is likely.",
    CONTEXT: "Bright where the neighbours alone favour the chosen topic.",
}


def spotlight(controller: Controller, name: str, marked: Callable[..., Array]) -> None:
    """Show a 0-or-1 map in bright yellow on a darkened image, which stands out from any class colour."""
    colors = label_colors({1: "#000000a0", 2: "#fff200"})
    Canvas.of(controller).overlays.show(name, lambda *where: marked(*where) + 1, colormap=colors, opacity=0.9)


class LayerChoices(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._shown: dict[str, int | None] = {}
        self.boxes = {
            name: check_box(name.removeprefix("Topic ").capitalize(), purpose, self._apply)
            for name, purpose in PURPOSES.items()
        }
        self.topic = Choice("The topic whose probability and context are shown.", self._apply)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addLayout(row(plain_label("Show as a layer:", wrap=False), self.boxes[UNCERTAINTY]))
        of = plain_label("of", wrap=False)
        layout.addLayout(
            row(self.boxes[PROBABILITY], self.boxes[CONTEXT], of, self.topic, stretch=self.topic)
        )
        for signal in (controller.legend_changed, controller.project_changed, controller.selection_changed):
            signal.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        project = self._controller.project
        topics = legend_items(project.legend, "topic") if project else []
        self.topic.offer({}, [(item, item.topics[0]) for item in topics])
        if self._controller.selected_topic:
            self.topic.choose(self._controller.selected_topic)
        for control in (self.topic, *self.boxes.values()):
            enable(control, None if topics else NO_TOPICS)
        for box in () if topics else self.boxes.values():
            box.setChecked(False)
        self._apply()

    def _apply(self) -> None:
        topic = self.topic.value
        computes: dict[str, Compute] = {
            UNCERTAINTY: uncertainty_map,
            PROBABILITY: partial(probability_map, topic=topic),
            CONTEXT: partial(context_map, topic=topic),
        }
        wanted = {n: None if n == UNCERTAINTY else topic for n, box in self.boxes.items() if box.isChecked()}
        for name in self._shown.keys() - wanted.keys():
            Canvas.of(self._controller).overlays.hide(name)
        for name, _ in wanted.items() - self._shown.items():
            Canvas.of(self._controller).overlays.show(
                name, computes[name], "image", colormap="inferno", contrast_limits=(0, 1), opacity=0.75
            )
        self._shown = wanted
