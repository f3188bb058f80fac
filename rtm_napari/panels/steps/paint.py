"""Step 4: answer questions, paint corrections and retrain."""

from __future__ import annotations

from qtpy.QtWidgets import QCheckBox

from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.panels import guide
from rtm_napari.panels.keys import key_hint
from rtm_napari.panels.steps.classes import ClassList
from rtm_napari.panels.steps.counting import ClassTicks
from rtm_napari.panels.steps.label_menu import LabelMenu
from rtm_napari.panels.steps.tools import Tools
from rtm_napari.widgets.controls import attach_menu, button, delay, enable, explain, row
from rtm_napari.widgets.step import Step

_MID_STROKE_MS = 50


class PaintPanel(Step):
    def __init__(self, controller: Controller) -> None:
        super().__init__(4, "Answer questions, and paint what is wrong")
        self._controller = controller
        self._labels: object = None
        self.classes, self.tools = ClassList(controller), Tools(controller)
        self.classes.picked.connect(self.tools.start_painting)
        self.new_class = button(
            "New class…", "Add a class, also one that no topic found.", self.classes.add_class
        )
        self.edit_class = button("Edit", "Rename, recolour, merge or delete the chosen class.")
        attach_menu(self.edit_class, self.classes.menu)
        self.retrain = button(
            "Retrain",
            f"Learn from your labels, and update every image. {key_hint('retrain')}",
            controller.retrain,
        )
        self.live = QCheckBox("Live")
        explain(self.live, "Retrain by itself after each stroke.")
        self.ask = button(
            "Questions",
            f"Classify the patches that would teach the model most, one key each. {key_hint('questions')}",
        )
        self.more = button("More", "Accept a prediction, give a category, import masks.")
        self.menu = LabelMenu(controller, self.more)
        attach_menu(self.more, self.menu)
        self.ticks = ClassTicks(controller)
        self.add(self.classes)
        self.add(self.ticks)
        self.add(row(self.tools, self.new_class, self.edit_class, stretch=self.tools))
        self.add(row(self.retrain, self.live, self.ask, self.more, stretch=self.retrain))
        self._soon = delay(controller, self._retrain_live)
        self.live.toggled.connect(lambda: self._soon.start(0))
        # The timer would wait for the window to repaint.
        Canvas.of(controller).strokes.painted.connect(self._retrain_live)
        controller.labels_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        project = self._controller.project
        for control in (self.new_class, self.live, self.ask, self.more):
            enable(control, guide.why_no_images(project))
        enable(self.edit_class, None if project and project.classes else "There are no classes yet.")
        enable(self.retrain, guide.why_no_training(project))
        self.retrain.setText("Retrain" if project and project.topics else "Train")
        for part in (self.classes, self.ticks):
            part.setVisible(bool(project and project.classes))
        labels = project and project.state.labels
        if labels != self._labels:
            self._labels = labels
            self._soon.start(0)

    def _retrain_live(self) -> None:
        self._soon.stop()
        project = self._controller.project
        if not self.live.isChecked() or project is None:
            return
        if Canvas.of(self._controller).strokes.painting:
            self._soon.start(_MID_STROKE_MS)
        elif project.stale and not guide.why_no_training(project):
            self._controller.retrain()
