"""The second dock: views of what the model found, one per tab."""

from __future__ import annotations

from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QScrollArea, QTabWidget

from rtm_napari.controller.controller import Controller
from rtm_napari.panels.watching import Panel
from rtm_napari.panels.workbench.context import ContextPanel
from rtm_napari.panels.workbench.gallery import GalleryPanel
from rtm_napari.panels.workbench.inspector import InspectorPanel
from rtm_napari.panels.workbench.objects import ObjectsPanel
from rtm_napari.panels.workbench.overview import OverviewPanel
from rtm_napari.panels.workbench.training import TrainingPanel
from rtm_napari.widgets.text import tooltip


class Workbench(QTabWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.gallery = GalleryPanel(controller)
        self.overview = OverviewPanel(controller)
        self.context = ContextPanel(controller)
        self.inspector = InspectorPanel(controller)
        self.training = TrainingPanel(controller)
        self.objects = ObjectsPanel(controller)
        self._add(self.overview, "Images", "Every image with its prediction, to sort and filter.")
        self._add(self.gallery, "Gallery", "Examples of one topic from the whole collection.")
        self._add(self.objects, "Objects", "Count, cut, join and measure the objects of the open image.")
        self._add(self.context, "Context", "Which topics lie next to which.")
        self._add(
            self.inspector, "Inspect", "Why the region under the cursor got its topic, and more layers."
        )
        self._add(self.training, "Training", "What training changed, and how accurate it is.")

    def sizeHint(self) -> QSize:
        return QSize(340, 480)

    def open_tab(self, panel: Panel) -> None:
        self.setCurrentIndex(next(i for i in range(self.count()) if self.widget(i).isAncestorOf(panel)))

    def _add(self, panel: Panel, title: str, purpose: str) -> None:
        """Each tab scrolls, so that none of them sets the least height of the window."""
        panel.layout().setContentsMargins(3, 4, 3, 2)
        page = QScrollArea()
        page.setWidgetResizable(True)
        page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        page.setMinimumWidth(300)
        page.setWidget(panel)
        self.setTabToolTip(self.addTab(page, title), tooltip(purpose))
