"""Step 4: paint corrections and retrain."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QCheckBox

from rtm_core.progress import Progress
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.panels import guide
from rtm_napari.panels.keys import key_hint
from rtm_napari.panels.steps.classes import ClassList
from rtm_napari.panels.steps.label_menu import LabelMenu
from rtm_napari.panels.steps.tools import Tools
from rtm_napari.widgets.controls import attach_menu, button, delay, enable, explain, row
from rtm_napari.widgets.step import Step

if TYPE_CHECKING:
    from rtm_core.project import Snapshot
    from rtm_core.project.insight import Place

_MID_STROKE_MS = 50


class PaintPanel(Step):
    def __init__(self, controller: Controller) -> None:
        super().__init__(4, "Paint what is wrong or missing")
        self._controller = controller
        self._suggested: list[Place] = []
        self._labels: object = None
        self.classes, self.tools = ClassList(controller), Tools(controller)
        self.classes.picked.connect(self.tools.start_painting)
        self.new_class = button(
            "New class…", "Add a class, also one that no topic found.", self.classes.add_class
        )
        self.edit_class = button("Edit class", "Rename, recolour, merge or delete the chosen class.")
        attach_menu(self.edit_class, self.classes.menu)
        self.retrain = button(
            "Retrain",
            f"Learn from your labels, and update every image. {key_hint('retrain')}",
            controller.retrain,
        )
        self.live = QCheckBox("Live")
        explain(self.live, "Retrain by itself after each stroke.")
        self.suggest = button(
            "Next to label",
            f"Go to where a stroke should help most. {key_hint('next to label')}",
            self._suggest,
        )
        self.more = button("More", "Accept a prediction, give a category, import masks.")
        self.menu = LabelMenu(controller, self.more)
        attach_menu(self.more, self.menu)
        self.add(self.classes)
        self.add(row(self.tools, self.new_class, self.edit_class, stretch=self.tools))
        self.add(row(self.retrain, self.live, self.suggest, self.more, stretch=self.retrain))
        self._soon = delay(controller, self._retrain_live)
        self.live.toggled.connect(lambda: self._soon.start(0))
        controller.labels_changed.connect(self._refresh)
        controller.project_changed.connect(self._forget_suggestions)
        self._refresh()

    def _refresh(self) -> None:
        project = self._controller.project
        for control in (self.new_class, self.live, self.suggest, self.more):
            enable(control, guide.why_no_images(project))
        enable(self.edit_class, None if project and project.classes else "There are no classes yet.")
        enable(self.retrain, guide.why_no_training(project))
        self.retrain.setText("Retrain" if project and project.topics else "Train")
        self.classes.setVisible(bool(project and project.classes))
        labels = project and project.state.labels
        if labels != self._labels:
            self._labels = labels
            self._soon.start(0)

    def _retrain_live(self) -> None:
        project = self._controller.project
        if not self.live.isChecked() or project is None:
            return
        if Canvas.of(self._controller).strokes.painting:
            self._soon.start(_MID_STROKE_MS)
        elif project.stale and not guide.why_no_training(project):
            self._controller.retrain()

    def _forget_suggestions(self) -> None:
        self._suggested = []

    def _suggest(self) -> None:
        seen = list(self._suggested)

        def find(snapshot: Snapshot, progress: Progress) -> Place:
            from rtm_core.project.insight import next_to_label

            return next_to_label(snapshot, seen, progress)

        self._controller.run("suggest", find, self._visit, "Looking for the next place")

    def _visit(self, place: Place) -> None:
        self._suggested.append(place)
        self._controller.select_topic(None)
        self._controller.go_to(place.image, place.plane, (place.row, place.column))
        self._controller.noted.emit("A stroke should help most at the ring. Pick its class and paint there.")
