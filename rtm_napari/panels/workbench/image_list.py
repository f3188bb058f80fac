"""A short list of images, each with a figure, that opens the one clicked."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from rtm_napari.controller.controller import Controller
from rtm_napari.widgets.controls import explain

LONGEST = 500


class ImageList(QListWidget):
    def __init__(self, controller: Controller, purpose: str) -> None:
        super().__init__()
        self._controller = controller
        self._figures: dict[str, str] = {}
        self.setFixedHeight(68)
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        explain(self, f"{purpose} Click one to open it.")
        self.itemClicked.connect(self._open)
        self.itemActivated.connect(self._open)
        self.hide()

    @property
    def names(self) -> list[str]:
        return list(self._figures)

    def show_images(self, figures: Mapping[str, str]) -> None:
        """List the first images of `figures`. The list takes no room while it is empty."""
        shown = dict(islice(figures.items(), LONGEST))
        if list(shown.items()) != list(self._figures.items()):
            self._figures = shown
            self.clear()
            self.addItems([f"{name}: {figure}" for name, figure in shown.items()])
        self.setVisible(bool(shown))

    def _open(self, item: QListWidgetItem) -> None:
        self._controller.go_to(self.names[self.row(item)])
