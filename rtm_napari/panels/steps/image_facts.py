"""A few words on the open image: whether it is complete, and its given or predicted category."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from superqt import QElidingLabel

from rtm_napari.controller.controller import Controller
from rtm_napari.widgets.controls import explain

if TYPE_CHECKING:
    from rtm_core.project import Snapshot

_CHANNEL = "category"


class ImageFacts(QElidingLabel):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._predicted = controller, ""
        self.setTextFormat(Qt.TextFormat.PlainText)
        explain(self, "What is known of the open image as a whole. Step 4's More menu changes it.")
        controller.labels_changed.connect(self._refresh)
        controller.image_changed.connect(self._predict)
        controller.model_changed.connect(self._predict)

    def _predict(self) -> None:
        controller = self._controller
        project, name, plane = controller.project, controller.image, controller.plane
        controller.cancel(_CHANNEL)
        self._show("")

        def predict(snapshot: Snapshot, _: object) -> str:
            tile, *others = snapshot.tiles(name, plane)
            return "" if others or snapshot.model is None else snapshot.inference(tile).category or ""

        if project and project.categories and name in project.images and name not in project.missing:
            controller.run(_CHANNEL, predict, self._show)

    def _show(self, predicted: str) -> None:
        self._predicted = predicted
        self._refresh()

    def _refresh(self) -> None:
        project, name = self._controller.project, self._controller.image or ""
        facts = ["complete"] if project and name in project.complete else []
        if project and name in project.categories:
            facts.append(f"category: {project.categories[name]}")
        elif self._predicted:
            facts.append(f"predicted category: {self._predicted}")
        self.setText(", ".join(facts))
