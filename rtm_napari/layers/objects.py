"""The layer of the counted objects, and the lines that cut and join them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal

from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_core.memory import Memory, one
from rtm_core.progress import Progress, silent
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.frames import Frame
from rtm_napari.layers.overlays import Drawing, stream
from rtm_napari.layers.shelf import Rank, Sheet, Shelf
from rtm_napari.layers.strokes import Strokes
from rtm_napari.widgets.text import plural

if TYPE_CHECKING:
    from rtm_core.objects import Objects
    from rtm_core.project import Snapshot

Tool = Literal["cut", "join"]
NAME = "Objects"
_LINE = 0xFFFF
"""The line being drawn. Ids wrap round below it, since napari must not be given labels over 16 bits."""


class ObjectLayer(QObject):
    changed = Signal()
    """Other objects, or none."""
    tool_changed = Signal()

    def __init__(self, controller: Controller, shelf: Shelf, strokes: Strokes) -> None:
        super().__init__(controller)
        self._controller, self._shelf, self._strokes = controller, shelf, strokes
        self.drawing = Drawing(Sheet(shelf, NAME, Rank.OBJECTS, opacity=0.5), controller, lambda *_: None)
        self.drawing.sheet.made = self._watch
        self.found: Objects | None = None
        """Those of the plane or volume on screen. They stay while a new model's are being found."""
        self.tool: Tool | None = None
        self._subject: object = None
        self._frame: Frame | None = None
        self._memory = Memory(1, one)
        controller.labels_changed.connect(self._follow_edits)

    @property
    def showing(self) -> bool:
        layer, frame = self.drawing.sheet.layer, self._shelf.frame
        return layer is not None and layer.visible and frame is not None and frame.step == 1

    def summary(self, class_id: int | None = None) -> str:
        """In words, the count of one class or of all."""
        frame = self._shelf.frame
        if frame is None or self._subject is None:
            return ""
        if self.found is None:
            return "Counting…" if frame.step == 1 else "Zoom in to count"
        count = int((self.found.classes == class_id).sum()) if class_id else len(self.found)
        return plural(count, "object") + ("" if frame.window.shape == self._shelf.shape else " near here")

    def update(self) -> None:
        """Find the objects for a new model, edit, image or plane."""
        frame, plane, controller = self._shelf.frame, self._shelf.plane, self._controller
        self._subject = self._present_subject()
        if frame is None or self._subject is None:
            self.clear()
            return
        if self.found is not None and not (self._frame == frame and plane in self.found.volume.planes):
            self._set(None)
        self._frame = frame
        self.drawing.compute = partial(self._ids, frame)
        self.drawing.move(frame, plane)
        if frame.step > 1:
            controller.cancel(NAME)
        else:
            slow = "Counting" if frame.plane_shape or frame.window.shape != self._shelf.shape else None
            known = self.found is not None and self._memory.peek((self._subject, self.found.volume.planes[0]))
            controller.run(NAME, partial(self._find, frame, plane), self._arrive, None if known else slow)
        self.changed.emit()

    def clear(self) -> None:
        self._controller.cancel(NAME)
        self._controller.cancel(f"{NAME} layer")
        self.use(None)
        self.drawing.remove()
        self._subject, self._memory = None, Memory(1, one)
        self._set(None)

    def use(self, tool: Tool | None) -> None:
        """Make a drag on the image cut or join, or pan again."""
        layer = self.drawing.sheet.layer
        if layer is not None:
            if tool:
                layer.visible = True
                self._controller.viewer.layers.selection.active = layer
            layer.mouse_pan = tool is None
        self.tool = tool if layer is not None else None
        self.tool_changed.emit()

    def follow_active_layer(self) -> None:
        if self.tool and self._controller.viewer.layers.selection.active is not self.drawing.sheet.layer:
            self.use(None)

    def _present_subject(self) -> object:
        project, frame = self._controller.project, self._shelf.frame
        return _subject(project.snapshot(), frame) if project and frame and project.legend.counted else None

    def _follow_edits(self) -> None:
        if self._present_subject() != self._subject:
            self.update()

    def _find(self, frame: Frame, plane: int, snapshot: Snapshot, progress: Progress) -> Objects:
        def find() -> Objects:
            objects = snapshot.objects(frame.image, plane, frame.window, progress)
            len(objects.table)  # Measured here, in the worker.
            return objects

        first = snapshot.volume_planes(frame.image, plane)[0]
        return self._memory.get((_subject(snapshot, frame), first), find)

    def _ids(self, frame: Frame, snapshot: Snapshot, image: str, plane: int, window: Window) -> Array:
        ids = self._find(frame, plane, snapshot, silent).ids(plane, window)
        return np.where(ids > 0, (ids - 1) % (_LINE - 1) + 1, 0).astype(np.uint16)

    def _arrive(self, found: Objects) -> None:
        self._set(found)
        stream(self._controller, self._shelf, f"{NAME} layer", self.drawing.compute, self.drawing.write)
        self.drawing.fill_view()

    def _set(self, found: Objects | None) -> None:
        if found is not self.found:
            self.found = found
            self.changed.emit()

    def _watch(self, layer: Layer) -> None:
        layer.events.mode.connect(self._strokes.take_over)
        layer.events.visible.connect(self._on_visible)
        layer.mouse_drag_callbacks.append(self._on_drag)
        self.changed.emit()

    def _on_visible(self) -> None:
        self.changed.emit()

    def _on_drag(self, layer: Layer, event: Any) -> Iterator[None]:
        import cv2

        tool, frame, plane, shown = self.tool, self._shelf.frame, self._shelf.plane, self.drawing.values
        if not tool or frame is None or shown is None or event.button != 1:
            return
        if self._shelf.planes_seen() != [plane] or frame.step > 1:
            self._controller.noted.emit(
                f"To {tool} objects, show one plane from above, close enough to count."
            )
            return
        before, line = shown.copy(), np.zeros(shown.shape, np.uint8)
        points: list[list[int]] = []
        while event.type != "mouse_release":
            points.append(np.round(layer.world_to_data(event.position)[-2:]).astype(int).tolist())
            cv2.line(line, points[max(len(points) - 2, 0)][::-1], points[-1][::-1], (1,))
            shown[line > 0] = _LINE
            layer.refresh(extent=False)
            yield
        shown[...] = before
        layer.refresh(extent=False)
        touched = np.count_nonzero(np.unique(before[line > 0]))
        if len(points) < 2 or touched < (1 if tool == "cut" else 2):
            how = "across an object to cut it" if tool == "cut" else "from one object to another to join them"
            self._controller.noted.emit(f"Drag {how}.")
            return
        path = np.add(points, (frame.window.top, frame.window.left))
        self._controller.edit(
            lambda project: (project.cut_objects if tool == "cut" else project.join_objects)(
                frame.image, path, plane
            )
        )


def _subject(snapshot: Snapshot, frame: Frame) -> object:
    """All that the objects in a frame depend on, or None if there can be none."""
    state, name = snapshot.state, frame.image
    if state.model is None or name not in state.images or snapshot.files.problem(name):
        return None
    return frame, snapshot.segmenter.image_key(name), state.corrections.get(name)
