"""The content of the main dock: five numbered steps, with the next one marked."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QFrame, QScrollArea, QVBoxLayout, QWidget

from rtm_core.project.insight import next_step
from rtm_napari.controller.controller import Controller
from rtm_napari.controller.opener import Opener
from rtm_napari.layers.canvas import Canvas
from rtm_napari.panels import guide
from rtm_napari.panels.banner import Banner
from rtm_napari.panels.footer import Footer
from rtm_napari.panels.project_bar import ProjectBar
from rtm_napari.panels.questions import QuestionPage
from rtm_napari.panels.steps.discover import DiscoverPanel
from rtm_napari.panels.steps.export import ExportPanel
from rtm_napari.panels.steps.images import ImagesPanel
from rtm_napari.panels.steps.paint import PaintPanel
from rtm_napari.panels.steps.topics import TopicsPanel
from rtm_napari.widgets.controls import button, delay, enable
from rtm_napari.widgets.step import Step, set_state

if TYPE_CHECKING:
    from rtm_napari.panels.workbench.tabs import Workbench

_WORKBENCH = "Explore"
_LAYOUT_MS = 30
# These colours read well on both of napari's themes.
_STYLE = """
QLabel#rtm_heading { font-weight: bold; }
QLabel#rtm_number {
    background: #6b737c; color: white; font-weight: bold; border-radius: 9px; padding: 0;
    min-width: 18px; max-width: 18px; min-height: 18px; max-height: 18px; qproperty-alignment: AlignCenter;
}
QLabel#rtm_number[next="true"], QPushButton[next="true"]:enabled { background: #0b6fc2; color: white; }
QPushButton[next="true"]:enabled:hover { background: #1683de; }
QPushButton#rtm_link { background: transparent; border: none; padding: 1px 2px; min-height: 0; }
QPushButton#rtm_link:hover { text-decoration: underline; }
QPushButton#rtm_tool { border: 2px solid transparent; padding: 2px; }
QPushButton#rtm_tool:checked { border-color: #1683de; background: rgba(11, 111, 194, 70); }
QListWidget#rtm_classes { background: transparent; }
QListWidget#rtm_classes::item { border: 2px solid transparent; border-radius: 3px; padding: 0 2px; }
QListWidget#rtm_classes::item:selected { border-color: #1683de; background: rgba(11, 111, 194, 70); }
QFrame#rtm_banner { background: rgba(11, 111, 194, 50); border-radius: 4px; }
QFrame#rtm_banner[problem="true"] { background: rgba(230, 140, 0, 80); }
QFrame#rtm_banner QLabel { background: transparent; }
"""


class Steps(QWidget):
    def __init__(self, controller: Controller, parent: QWidget) -> None:
        super().__init__(parent)
        self.setStyleSheet(_STYLE)
        self._controller = controller
        self.opener = Opener(controller, self)
        self.bar = ProjectBar(controller, self.opener)
        self.banner = Banner(controller, self.opener)
        self.images = ImagesPanel(controller, self.opener, self.banner)
        self.discover = DiscoverPanel(controller)
        self.naming = Step(3, "Name the topics")
        self.topics = TopicsPanel(controller)
        self.explore = button(
            "Explore…", "Galleries, an overview of all images, context and accuracy.", self.show_workbench
        )
        self.explore.setObjectName("rtm_link")
        self.paint = PaintPanel(controller)
        self.export = ExportPanel(controller, self.banner)
        self.questions = QuestionPage(controller)
        self.paint.ask.clicked.connect(lambda: self._show_questions(True))
        self.paint.ticks.details.clicked.connect(lambda: self._show_objects())
        self.questions.left.connect(lambda: self._show_questions(False))
        self.footer = Footer(controller)
        self.workbench: Workbench | None = None
        self._lay_out()
        controller.labels_changed.connect(self._mark_next)
        self._mark_next()

    def commands(self) -> dict[str, Callable[[], object]]:
        """What the keys do."""
        controller = self._controller
        return {
            "next image": lambda: controller.step(1),
            "previous image": lambda: controller.step(-1),
            "next class": lambda: self.paint.classes.step(1),
            "previous class": lambda: self.paint.classes.step(-1),
            "retrain": self.paint.retrain.click,
            "hide overlays": Canvas.of(controller).toggle_overlays,
            "questions": self.paint.ask.click,
            "label a region": self.paint.tools.region.click,
        }

    def show_workbench(self) -> None:
        """Open the second dock, as a tab beside this one so that the canvas keeps its room."""
        from rtm_napari.panels.workbench.tabs import Workbench

        window = self._controller.viewer.window
        if self.workbench is None:
            self.workbench = Workbench(self._controller)
        if _WORKBENCH not in window.dock_widgets:
            window.add_dock_widget(self.workbench, name=_WORKBENCH, area="right", tabify=True)
        if frame := self.workbench.parentWidget():
            frame.show()
            frame.raise_()

    def _show_objects(self) -> None:
        self.show_workbench()
        assert self.workbench is not None
        self.workbench.open_tab(self.workbench.objects)

    def close_workbench(self) -> None:
        """A workbench whose dock was closed has no parent to delete it."""
        if self.workbench is not None and self.workbench.parent() is None:
            self.workbench.deleteLater()

    def _lay_out(self) -> None:
        self.naming.header.addWidget(self.explore)
        self.naming.add(self.topics, 1)
        page = QWidget()
        column = QVBoxLayout(page)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(7)
        for step in (self.images, self.discover, self.naming, self.paint, self.export):
            column.addWidget(step, int(step is self.naming))
            # The step has its new height only after the next layout.
            step.unfolded.connect(delay(self, partial(self._reveal, step), _LAYOUT_MS).start)
        self.scroll_area = QScrollArea()
        self.scroll_area.setWidgetResizable(True)
        self.scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        self.scroll_area.setWidget(page)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 2, 6, 2)
        layout.setSpacing(4)
        for part in (self.bar, self.banner, self.scroll_area, self.questions, self.footer):
            layout.addWidget(part, int(part in (self.scroll_area, self.questions)))
        self.questions.hide()
        self.setMinimumWidth(380)

    def _show_questions(self, asking: bool) -> None:
        """The questions take the place of the steps."""
        (self.scroll_area if asking else self.questions).hide()
        (self.questions if asking else self.scroll_area).show()
        self.banner.only_problems = asking
        self.banner.refresh()
        if asking:
            self.questions.begin()

    def _reveal(self, step: Step) -> None:
        self.scroll_area.ensureWidgetVisible(step, 0, 0)

    def _mark_next(self) -> None:
        project = self._controller.project
        step = next_step(project)
        enable(self.explore, guide.why_no_images(project))
        self.naming.set_next(step == "name")
        self.paint.set_next(step in ("paint", "retrain"))
        set_state(self.paint.retrain, "next", step == "retrain")
        for name, panel, main in (
            ("open", self.images, self.images.open_folder),
            ("discover", self.discover, self.discover.discover),
            ("export", self.export, self.export.export),
        ):
            panel.set_next(step == name)
            set_state(main, "next", step == name)
