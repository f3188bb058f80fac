"""Undo and redo in the viewer: the project's history in place of napari's, with the view following it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from napari.layers import Labels
from qtpy.QtCore import QObject

from rtm_core.images import Window
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas

if TYPE_CHECKING:
    from collections.abc import Callable

    from rtm_core import Project
    from rtm_core.project import Replayed


class Undo(QObject):
    @classmethod
    def of(cls, controller: Controller) -> Undo:
        """The controller's own, made if need be."""
        return controller.findChild(cls) or cls(controller)

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller, self._canvas = controller, Canvas.of(controller)
        controller.viewer.layers.events.inserted.connect(self._on_inserted)
        for layer in controller.viewer.layers:
            self._take_over(layer)

    def undo(self) -> None:
        self._replay(lambda project: project.undo())

    def redo(self) -> None:
        self._replay(lambda project: project.redo())

    def on_key(self, action: Callable[[], None]) -> None:
        """The keys are not for the project while the user is at work on another layer."""
        active = self._controller.viewer.layers.selection.active
        if active is None or self._canvas.shelf.holds(active) or self._canvas.picture.borrows(active):
            action()

    def _on_inserted(self, event: Any) -> None:
        self._take_over(event.value)

    def _take_over(self, layer: Any) -> None:
        """napari's keys call these two methods of the selected labels layer, and so do scripts."""
        if isinstance(layer, Labels) and self._canvas.shelf.holds(layer):
            layer.undo, layer.redo = self.undo, self.redo

    def _replay(self, go: Callable[[Project], Replayed | None]) -> None:
        self._canvas.strokes.finish()
        if self._controller.changing:
            self._controller.change("Undoing", lambda project, _: go(project), self._follow)
        else:
            self._follow(self._controller.edit(go))

    def _follow(self, step: Replayed | None) -> None:
        """Go to what has changed, unless it is in view."""
        if step is None:
            return
        controller = self._controller
        controller.stop_learning(only_retraining=bool(step.planes))
        if step.image is None:
            return
        if step.image == controller.image and (not step.planes or controller.plane in step.planes):
            if not self._in_view(step):
                controller.go_to(step.image, controller.plane, step.position)
        else:
            controller.go_to(step.image, step.planes[0] if step.planes else 0, step.position)

    def _in_view(self, step: Replayed) -> bool:
        shelf = self._canvas.shelf
        if step.position is None or shelf.reference is None:
            return True
        row, column = step.position
        return shelf.seen().intersection(Window(row, column, row + 1, column + 1)) is not None
