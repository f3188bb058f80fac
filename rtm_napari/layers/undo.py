"""One Undo for two histories: napari's, of the strokes on the open image, and the project's."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rtm_napari.controller.controller import Controller

_TRAIN = "Train"


class History:
    """Strokes made since the project's last change are undone first. Retraining is not such a change."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._mark: object = None
        self._undone_changes = 0

    @property
    def undo_text(self) -> str | None:
        project = self._controller.project
        return "Paint" if self._stroke_to_undo() else project.undo_text if project else None

    @property
    def redo_text(self) -> str | None:
        project = self._controller.project
        return "Paint" if self._stroke_to_redo() else project.redo_text if project else None

    def changed(self) -> None:
        """The project may have recorded a step."""
        self._undone_changes = 0
        if self._controller.project and self._controller.project.undo_text != _TRAIN:
            self._mark = self._last_stroke()

    def undo(self) -> None:
        strokes = self._controller.canvas.strokes
        if strokes.layer is not None and self._stroke_to_undo():
            strokes.layer.undo()
            strokes.flush()
        elif self.undo_text:
            self._replay("undo", self._undone_changes + 1)

    def redo(self) -> None:
        strokes = self._controller.canvas.strokes
        if strokes.layer is not None and self._stroke_to_redo():
            strokes.layer.redo()
            strokes.flush()
        elif self.redo_text:
            self._replay("redo", max(self._undone_changes - 1, 0))

    def _replay(self, direction: str, undone: int) -> None:
        self._controller.stop_learning()
        self._controller.edit(lambda project: getattr(project, direction)())
        self._undone_changes = undone

    # napari has no public view of a layer's history.
    def _last_stroke(self) -> object:
        layer = self._controller.canvas.strokes.layer
        return layer._undo_history[-1] if layer is not None and layer._undo_history else None

    def _stroke_to_undo(self) -> bool:
        last = self._last_stroke()
        return last is not None and (last is not self._mark or not self._project_can_undo())

    def _stroke_to_redo(self) -> bool:
        layer = self._controller.canvas.strokes.layer
        return layer is not None and bool(layer._redo_history) and not self._undone_changes

    def _project_can_undo(self) -> bool:
        return bool(self._controller.project and self._controller.project.undo_text)
