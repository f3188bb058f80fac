"""The layer that the user paints on, kept equal to the project's labels in both directions.

Changes are found by comparing pixels, because napari's undo, redo and scripts emit no paint event.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QObject, QTimer, Signal

from rtm_core import RtmError
from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.frames import Frame
from rtm_napari.layers.shelf import Rank, Sheet, Shelf, label_colors
from rtm_napari.napari_compat import forget_history, is_mid_stroke

if TYPE_CHECKING:
    from rtm_core import Project

NAME = "My labels"
_AUTOSAVE_MS = 500


@dataclass(frozen=True, eq=False)
class Dab:
    """The pixels of one block that the user changed."""

    image: str
    plane: int
    block: Window
    values: Array
    where: Array


class Page:
    """The labels of one plane of a frame: as painted, and as last seen in the project."""

    def __init__(self, project: Project, frame: Frame, plane: int) -> None:
        self._project, self._frame, self._plane = project, frame, plane
        self.painted: Array = np.zeros(frame.shape, np.uint8)
        self._saved: Array = np.zeros(frame.shape, np.uint8)
        self._files: dict[Window, tuple[str, ...]] = {}
        self._fine: dict[Window, Array] = {}

    def load(self) -> bool:
        """Read the blocks that changed in the project. Returns whether any looks different now."""
        frame, differs = self._frame, False
        for block in frame.blocks() if frame.image in self._project.images else ():
            files = self._project.label_files(frame.image, self._plane, block)
            if files != self._files.get(block, ()):
                cells, labels = frame.cells(block), frame.shrink(self._read(block))
                self._files[block] = files
                if not np.array_equal(labels, self._saved[cells]):
                    self.painted[cells] = self._saved[cells] = labels
                    self._fine.pop(block, None)
                    differs = True
        return differs

    def fresh_values(self) -> set[int]:
        """The class ids painted since the last `take`."""
        return set(np.unique(self.painted[self.painted != self._saved]).tolist())

    def take(self) -> list[Dab]:
        """What was painted since the last call."""
        frame, dabs = self._frame, []
        for block in frame.blocks():
            cells = frame.cells(block)
            changed = self.painted[cells] != self._saved[cells]
            if changed.any():
                values = self._pixels(block, self.painted[cells])
                dabs.append(Dab(frame.image, self._plane, block, values, frame.grow(changed, block)))
                self._saved[cells] = self.painted[cells]
        return dabs

    def _pixels(self, block: Window, cells: Array) -> Array:
        frame = self._frame
        if frame.step == 1:
            return cells.copy()
        # Undoing a zoomed-out stroke brings back the thin strokes beneath it, not their coarse picture.
        if block not in self._fine:
            self._fine[block] = self._read(block)
        fine = self._fine[block]
        return np.where(frame.grow(cells == frame.shrink(fine), block), fine, frame.grow(cells, block))

    def _read(self, block: Window) -> Array:
        return self._project.labels(self._frame.image, self._plane, block)


class Strokes(QObject):
    painted = Signal()
    """The user's strokes, undo or redo reached the project."""
    tool_changed = Signal()

    def __init__(self, controller: Controller, shelf: Shelf) -> None:
        super().__init__(controller)
        self._controller = controller
        self._sheet = Sheet(shelf, NAME, Rank.STROKES, opacity=0.9)
        self._sheet.made = self._connect
        self._frame: Frame | None = None
        self._pages: dict[int, Page] = {}
        self._data: Any = None
        self._unsent: deque[Dab] = deque()
        self._complaint = ""
        self._colors: dict[int, str] | None = None
        self._timer = QTimer(self)
        self._timer.timeout.connect(self.flush)
        controller.flushing.connect(self.flush)
        controller.edited.connect(self.reload)

    @property
    def layer(self) -> Labels | None:
        return self._sheet.layer

    @property
    def painting(self) -> bool:
        """Whether a stroke is under way."""
        return self.layer is not None and is_mid_stroke(self.layer)

    def show(self, frame: Frame) -> Labels:
        """Move to another image or frame. Its undo history starts empty."""
        self.flush()
        self._frame, self._pages = frame, {}
        self.recolor()
        layer = self._sheet.show(frame, np.broadcast_to(np.uint8(0), frame.shape), self._plane)
        self._data = layer.data
        self._forget_history()
        self.follow_class()
        self._timer.start(_AUTOSAVE_MS)
        return layer

    def clear(self) -> None:
        self.flush()
        self._timer.stop()
        self._frame, self._pages, self._data = None, {}, None
        self._sheet.remove()

    def stop(self) -> None:
        self._timer.stop()
        self._pages = {}

    def use(self, mode: str) -> None:
        """Select the layer, bringing it back if it was deleted, with one of napari's tools."""
        if self._frame is not None:
            layer = self.layer if self.layer is not None else self.show(self._frame)
            layer.visible = True
            self._controller.viewer.layers.selection.active = layer
            layer.mode = mode

    def take_over(self, event: Any) -> None:
        """Use here the tool that was picked on another layer."""
        if str(event.mode) in ("paint", "erase", "fill", "polygon"):
            event.source.mode = "pan_zoom"
            self.use(str(event.mode))

    def flush(self) -> bool:
        """Hand new strokes to the project. Returns whether everything is on disk."""
        project = self._controller.project
        if project is None:
            return True
        self._adopt_assigned_data()
        if not self._controller.changing:
            self._name_unknown_classes(project)
        for page in self._pages.values():
            self._unsent.extend(page.take())
        self._controller.strokes_waiting = self._controller.changing and bool(self._unsent)
        if self._controller.changing:
            return not self._unsent
        sent = bool(self._unsent)
        while self._unsent:
            dab = self._unsent.popleft()
            if dab.image in project.images:
                origin = (dab.block.top, dab.block.left)
                self._attempt(project.set_labels, dab.image, dab.values, dab.plane, origin, where=dab.where)
        if sent:
            self._controller.labels_changed.emit()
            self.painted.emit()
        if not project.unsaved:
            self._complaint = ""
        return not project.unsaved

    def reload(self) -> None:
        """Show labels that changed in the project, after which older strokes cannot be undone."""
        self.flush()
        if self._controller.changing:
            return
        differing = [page for page in self._pages.values() if self._attempt(page.load)]
        if differing and self.layer is not None:
            self._forget_history()
            self.layer.refresh(extent=False)

    def keep_only(self, plane: int) -> None:
        """Free the planes that the sliders have left. They are read again if undo reaches them."""
        self.flush()
        if not self._unsent:
            self._pages = {number: page for number, page in self._pages.items() if number == plane}

    def recolor(self) -> None:
        project = self._controller.project
        colors = {one.id: one.color for one in project.classes} if project else {}
        if colors != self._colors:
            self._colors = colors
            self._sheet.restyle(colormap=label_colors(colors, other="#ffffff"))

    def follow_class(self) -> None:
        if self.layer is not None and self._controller.selected_class is not None:
            self.layer.selected_label = self._controller.selected_class

    def _plane(self, plane: int) -> Array:
        if plane not in self._pages:
            assert self._controller.project is not None and self._frame is not None
            self._pages[plane] = Page(self._controller.project, self._frame, plane)
            self._attempt(self._pages[plane].load)
        return self._pages[plane].painted

    def _connect(self, layer: Labels) -> None:
        layer.events.paint.connect(self._on_paint)
        layer.events.selected_label.connect(self._on_selected_label)
        layer.events.mode.connect(self._on_mode)

    def _on_paint(self) -> None:
        # napari emits this for some tools before it writes the pixels.
        QTimer.singleShot(0, self.flush)

    def _on_mode(self) -> None:
        self.tool_changed.emit()

    def _on_selected_label(self, event: Any) -> None:
        if event.source.selected_label in (self._colors or ()):
            self._controller.select_class(int(event.source.selected_label))

    def _forget_history(self) -> None:
        if self.layer is not None:
            forget_history(self.layer)

    def _adopt_assigned_data(self) -> None:
        """Copy in an array that a script or another plugin assigned to the layer."""
        layer = self.layer
        if layer is not None and self._data is not None and layer.data is not self._data:
            assigned, layer.data = np.asarray(layer.data), self._data
            if assigned.shape == self._data.shape and assigned.min() >= 0 and assigned.max() <= 255:
                self._data[...] = assigned
                layer.refresh()
            else:
                wanted = f"the shape {self._data.shape} and values from 0 to 255"
                self._controller.report(RtmError(f"{layer.name} takes only arrays with {wanted}."))

    def _name_unknown_classes(self, project: Project) -> None:
        """Make a class for each number painted with napari's own label box, so that the stroke counts."""
        fresh = set().union(*(page.fresh_values() for page in self._pages.values()))
        for value in sorted(fresh - {0} - {one.id for one in project.classes}):
            self._attempt(project.add_class, f"class {value}", id=value)
            self._controller.selected_class = value
            self._controller.announce()
            self._controller.selection_changed.emit()

    def _attempt(self, call: Any, *arguments: Any, **options: Any) -> Any:
        """A full disk is reported once, not at every stroke. The project keeps the work in memory."""
        try:
            return call(*arguments, **options)
        except RtmError as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                self._controller.report(error)
            return None
