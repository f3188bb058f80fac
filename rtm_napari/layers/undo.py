"""One Undo for two histories: napari's, of the strokes on the open image, and the project's."""

from __future__ import annotations

from rtm_napari.controller.controller import Controller
from rtm_napari.layers.strokes import Strokes
from rtm_napari.napari_compat import can_redo, last_stroke

_TRAIN = "Train"


class UndoRouter:
    """Strokes made since the project's last change are undone first. Retraining is not such a change."""

    def __init__(self, controller: Controller, strokes: Strokes) -> None:
        self._controller, self._strokes = controller, strokes
        controller.edited.connect(self._on_edit)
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

    def _on_edit(self) -> None:
        """The project may have recorded a step."""
        self._undone_changes = 0
        if self._controller.project and self._controller.project.undo_text != _TRAIN:
            self._mark = self._last_stroke()
        self._controller.labels_changed.emit()

    def undo(self) -> None:
        strokes = self._strokes
        if strokes.layer is not None and self._stroke_to_undo():
            strokes.layer.undo()
            strokes.flush()
        elif self.undo_text:
            self._replay("undo", self._undone_changes + 1)

    def redo(self) -> None:
        strokes = self._strokes
        if strokes.layer is not None and self._stroke_to_redo():
            strokes.layer.redo()
            strokes.flush()
        elif self.redo_text:
            self._replay("redo", max(self._undone_changes - 1, 0))

    def _replay(self, direction: str, undone: int) -> None:
        self._controller.stop_learning()
        self._controller.edit(lambda project: getattr(project, direction)())
        self._undone_changes = undone

    def _last_stroke(self) -> object:
        layer = self._strokes.layer
        return None if layer is None else last_stroke(layer)

    def _stroke_to_undo(self) -> bool:
        last = self._last_stroke()
        return last is not None and (last is not self._mark or not self._project_can_undo())

    def _stroke_to_redo(self) -> bool:
        layer = self._strokes.layer
        return layer is not None and can_redo(layer) and not self._undone_changes

    def _project_can_undo(self) -> bool:
        return bool(self._controller.project and self._controller.project.undo_text)
