"""The layer that the user paints on, kept equal to the project's labels in both directions.

Changes are found by comparing pixels, because scripts emit no paint event.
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
from rtm_napari.napari_compat import end_stroke, is_mid_stroke, polygon_points, set_polygon_points

if TYPE_CHECKING:
    from rtm_core import Project

NAME = "My labels"
_AUTOSAVE_MS = 500
_BRUSH = 10
"""The default width in working pixels. It is never less in the layer's own cells."""


@dataclass(frozen=True, eq=False)
class Dab:
    """The pixels of one block that the user changed."""

    image: str
    plane: int
    block: Window
    values: Array
    where: Array


@dataclass(frozen=True, eq=False)
class Stroke:
    """One step of the project's history, or with `continued` the rest of one that was saved half-way."""

    dabs: list[Dab]
    continued: bool


class Page:
    """The labels of one plane of a frame: as painted, and as last seen in the project."""

    def __init__(self, project: Project, frame: Frame, plane: int) -> None:
        self._project, self._frame, self._plane = project, frame, plane
        self.painted: Array = np.zeros(frame.shape, np.uint8)
        self._saved: Array = np.zeros(frame.shape, np.uint8)
        self._files: dict[Window, tuple[str, ...] | None] = {}
        """What each block was read from, or None if it has been painted since."""

    def load(self) -> bool:
        """Read the blocks that changed in the project. Returns whether any looks different now."""
        frame, differs = self._frame, False
        for block in frame.blocks() if frame.image in self._project.images else ():
            files = self._project.label_files(frame.image, self._plane, block)
            if files != self._files.get(block, ()):
                cells = frame.cells(block)
                labels = frame.shrink(self._project.labels(frame.image, self._plane, block))
                self._files[block] = files
                if not np.array_equal(labels, self._saved[cells]):
                    self.painted[cells] = self._saved[cells] = labels
                    differs = True
        return differs

    def take(self) -> list[Dab]:
        """What was painted since the last call."""
        frame, dabs = self._frame, []
        for block in frame.blocks():
            cells = frame.cells(block)
            changed = self.painted[cells] != self._saved[cells]
            if changed.any():
                values = frame.grow(self.painted[cells], block)
                dabs.append(Dab(frame.image, self._plane, block, values, frame.grow(changed, block)))
                self._saved[cells], self._files[block] = self.painted[cells], None
        return dabs


class Strokes(QObject):
    painted = Signal()
    """The user's strokes reached the project."""
    tool_changed = Signal()
    layer_made = Signal(object)

    def __init__(self, controller: Controller, shelf: Shelf) -> None:
        super().__init__(controller)
        self._controller, self._shelf = controller, shelf
        self._sheet = Sheet(shelf, NAME, Rank.STROKES, opacity=0.9)
        self._sheet.made = self._connect
        self._frame: Frame | None = None
        self._pages: dict[int, Page] = {}
        self._data: Any = None
        self._unsent: deque[Stroke] = deque()
        self._half_taken = False
        self._complaint = ""
        self._colors: dict[int, str] | None = None
        self._scale, self._default_brush = 1.0, _BRUSH
        self._own_brush: int | None = None
        """The size that the user chose, which then stays."""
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
        """Move to another image or frame. A polygon under way goes along if the image stays."""
        if self._frame is None or self._frame.image != frame.image or self.painting:
            self.finish()
        self.flush()
        old = self.layer
        polygon = (
            [old.data_to_world(_shifted(at, -0.5)) for at in polygon_points(old)] if old is not None else []
        )
        self._frame, self._pages = frame, {}
        self.recolor()
        layer = self._sheet.show(frame, np.broadcast_to(np.uint8(0), frame.shape), self._plane)
        self._data = layer.data
        set_polygon_points(layer, [_shifted(layer.world_to_data(at), 0.5) for at in polygon])
        self.follow_class()
        self._size_brush()
        self._timer.start(_AUTOSAVE_MS)
        return layer

    def shown_labels(self) -> Array:
        """The layer's cells in the plane on screen. What is written there is saved by `flush`."""
        return self._plane(self._shelf.plane)

    def finish(self) -> None:
        """End the stroke or polygon under way, so that it stays on its own image and plane, and save it."""
        if self.layer is not None:
            end_stroke(self.layer)
        self.flush()

    def clear(self) -> None:
        self.finish()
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
        self._collect()
        self._controller.strokes_waiting = self._controller.changing and bool(self._unsent)
        if self._controller.changing:
            return not self._unsent
        sent, classes, accepted = bool(self._unsent), project.classes, True
        while self._unsent:
            accepted &= bool(self._attempt(_send, project, self._unsent.popleft()))
        if not accepted:
            self._show_saved()
        if made := [one.id for one in project.classes if one not in classes]:
            self._controller.select_class(made[-1])
            self._controller.announce()
        if sent:
            self._controller.labels_changed.emit()
            self.painted.emit()
        if not project.unsaved:
            self._complaint = ""
        return not project.unsaved

    def reload(self) -> None:
        """Show labels that changed in the project."""
        self.flush()
        if not self._controller.changing:
            self._show_saved()

    def keep_only(self, plane: int) -> None:
        """Free the planes that the sliders have left."""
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

    def follow_scale(self, working_scale: float) -> None:
        self._scale = working_scale
        self._size_brush()

    def _size_brush(self) -> None:
        if self.layer is not None and self._frame is not None:
            self._default_brush = max(_BRUSH, round(_BRUSH / self._scale / self._frame.step))
            self.layer.brush_size = self._own_brush or self._default_brush

    def _on_brush_size(self, event: Any) -> None:
        if self._own_brush or event.source.brush_size != self._default_brush:
            self._own_brush = event.source.brush_size

    def _collect(self) -> None:
        """Queue what was painted since the last call."""
        self._adopt_assigned_data()
        if dabs := [dab for page in self._pages.values() for dab in page.take()]:
            self._unsent.append(Stroke(dabs, continued=self._half_taken))
        self._half_taken = self.painting and (self._half_taken or bool(dabs))

    def _show_saved(self) -> None:
        differing = [page for page in self._pages.values() if self._attempt(page.load)]
        if differing and self.layer is not None:
            self.layer.refresh(extent=False)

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
        layer.events.brush_size.connect(self._on_brush_size)
        self.layer_made.emit(layer)

    def _on_paint(self) -> None:
        """A stroke has ended. For some tools napari writes its pixels only after this event."""
        self._collect()
        self._half_taken = False
        QTimer.singleShot(0, self.flush)

    def _on_mode(self) -> None:
        self.tool_changed.emit()

    def _on_selected_label(self, event: Any) -> None:
        if event.source.selected_label in (self._colors or ()):
            self._controller.select_class(int(event.source.selected_label))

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

    def _attempt(self, call: Any, *arguments: Any, **options: Any) -> Any:
        """A full disk is reported once, not at every stroke. The project keeps the work in memory."""
        try:
            return call(*arguments, **options)
        except RtmError as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                self._controller.report(error)
            return None


def _send(project: Project, stroke: Stroke) -> bool:
    """Paint all of a stroke or, raising `RtmError`, none of it."""
    dabs = [dab for dab in stroke.dabs if dab.image in project.images]
    values = {int(value) for dab in dabs for value in np.unique(dab.values[dab.where])}
    with project.one_step("Paint", stroke.continued):
        # A number from napari's own label box gets a class, so that the stroke counts.
        for value in sorted(values - {0} - {one.id for one in project.classes}):
            project.add_class(f"class {value}", id=value)
        for dab in dabs:
            project.set_labels(dab.image, dab.values, dab.plane, (dab.block.top, dab.block.left), dab.where)
    return True


def _shifted(point: Any, by: float) -> list[float]:
    return [*point[:-2], point[-2] + by, point[-1] + by]
