"""Layers computed from the project in workers, tile by tile from the middle of the screen outwards."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_napari.controller.controller import Controller
from rtm_napari.controller.jobs import LONG_PATIENCE
from rtm_napari.layers.frames import Frame
from rtm_napari.layers.shelf import Kind, Rank, Sheet, Shelf, label_colors

if TYPE_CHECKING:
    from rtm_core.project import Snapshot

Compute = Callable[["Snapshot", str, int, Window], Array | None]
"""From a snapshot, an image, a plane and a window to the values over that window, or None for nothing."""
Cells = tuple[slice, slice]
_QUICK_PIXELS = 2048 * 2048
_REDRAW_SECONDS = 2
"""Between two redraws of a stack that is filling in. Each one hands napari the whole volume."""
RING = "Look here"
_RING_SHARE = 0.05
"""Its radius, as a share of the screen."""


class Drawing:
    """A sheet that holds one plane of a frame, filled in piece by piece.

    The other planes of a stack are computed by `fill_view`, and if the layer is saved or read as an array.
    """

    def __init__(self, sheet: Sheet, controller: Controller, compute: Compute) -> None:
        self.sheet, self._controller, self.compute = sheet, controller, compute
        self.values: Array | None = None
        self._place: tuple[Frame, int] | None = None
        self._others: dict[int, Array] = {}
        self._channel = f"stack {sheet.name}"

    def move(self, frame: Frame, plane: int) -> None:
        """Go blank over another frame or plane."""
        if (frame, plane) != self._place:
            self._place = (frame, plane)
            self._forget_others()
            if self.values is not None and self.sheet.layer is not None:
                self._renew(self.values)
                self._show()
            else:
                self.values = None

    def replace(self, frame: Frame, plane: int, values: Array) -> None:
        """Move and fill in at once, which napari draws in half the time."""
        if (frame, plane) == self._place:
            self.write((slice(None), slice(None)), values)
        else:
            self._place, self.values = (frame, plane), values
            self._forget_others()
            self._show()

    def write(self, cells: Cells, piece: Array) -> None:
        renewed = self.values is None or self.values.dtype != piece.dtype
        if renewed:
            self._renew(piece)
        assert self.values is not None
        self.values[cells] = piece
        if renewed or self.sheet.layer is None:
            self._show()
        else:
            self.sheet.layer.refresh(extent=False)

    def fill_view(self) -> None:
        """Compute anew the other planes that a side view or the 3-D view shows, if there are any."""
        planes, compute = self.sheet.shelf.planes_seen(), self.compute
        if self._place is None or len(planes) == 1:
            self._forget_others()
            return
        frame = self._place[0]

        def work(snapshot: Snapshot, progress: Progress) -> Iterator[dict[int, Array]]:
            batch, due = {}, time.monotonic() + _REDRAW_SECONDS
            results = map_in_order(partial(_plane, compute, snapshot, frame), planes, progress, "Segmenting")
            for values, plane in zip(results, planes, strict=True):
                if values is not None:
                    batch[plane] = values
                if time.monotonic() > due:
                    yield batch
                    batch, due = {}, time.monotonic() + _REDRAW_SECONDS
            yield batch

        self._controller.run(self._channel, work, self._add_others, "Drawing the stack")

    def remove(self) -> None:
        self.sheet.remove()
        self.values = None
        self._forget_others()

    def _add_others(self, planes: dict[int, Array]) -> None:
        self._others |= planes
        if (layer := self.sheet.layer) is not None:
            layer.refresh(extent=False)

    def _forget_others(self) -> None:
        self._others = {}
        if self._controller.workers.jobs(self._channel):
            self._controller.cancel(self._channel)

    def _renew(self, like: Array) -> None:
        assert self._place is not None
        self.values = np.zeros((*self._place[0].shape, *like.shape[2:]), like.dtype)

    def _show(self) -> None:
        assert self._place is not None and self.values is not None
        (frame, shown), values = self._place, self.values
        blank = np.broadcast_to(values.dtype.type(0), values.shape)
        self.sheet.show(
            frame,
            values,
            lambda plane: values if plane == shown else self._others.get(plane, blank),
            lambda plane: self._computed(frame, plane, blank),
        )

    def _computed(self, frame: Frame, plane: int, blank: Array) -> Array:
        project = self._controller.project
        values = _plane(self.compute, project.snapshot(), frame, plane) if project else None
        return blank if values is None else values


def _plane(compute: Compute, snapshot: Snapshot, frame: Frame, plane: int) -> Array | None:
    values, tiles = None, snapshot.tiles(frame.image, plane, frame.window)
    for cells, part in filter(None, map_in_order(partial(_piece, compute, snapshot, frame), tiles)):
        values = np.zeros((*frame.shape, *part.shape[2:]), part.dtype) if values is None else values
        values[cells] = part
    return values


def _piece(compute: Compute, snapshot: Snapshot, frame: Frame, tile: Any) -> tuple[Cells, Array] | None:
    window = tile.core.intersection(frame.window)
    values = compute(snapshot, frame.image, tile.plane, window)
    return None if values is None else (frame.cells(window), frame.sample(values, window))


def stream(
    controller: Controller,
    shelf: Shelf,
    channel: str,
    compute: Compute,
    draw: Callable[[Cells, Array], None],
    urgent: bool = False,
) -> None:
    """Compute over the open frame in a worker, and hand each tile's cells to `draw`."""
    frame, plane, seen = shelf.frame, shelf.plane, shelf.seen()
    if frame is None or controller.project is None or frame.image not in controller.project.images:
        return

    def work(snapshot: Snapshot, progress: Progress) -> Iterator[tuple[Cells, Array]]:
        piece = partial(_piece, compute, snapshot, frame)
        tiles = snapshot.tiles(frame.image, plane, frame.window)
        tiles.sort(key=lambda tile: math.dist(_middle(tile.core), _middle(seen)))
        yield from filter(None, map_in_order(piece, tiles, progress, "Segmenting"))

    def done(item: tuple[Cells, Array]) -> None:
        draw(*item)

    title = "Drawing" if urgent and math.prod(frame.window.shape) > _QUICK_PIXELS else None
    if frame.step == 1:
        controller.run(channel, work, done, title, urgent)
    else:
        # A whole slide takes many minutes, so it gives way to training.
        controller.run(channel, work, done, title, patience=LONG_PATIENCE)


def _middle(window: Window) -> tuple[float, float]:
    return (window.top + window.bottom) / 2, (window.left + window.right) / 2


@dataclass(eq=False)
class _Overlay:
    drawing: Drawing
    fine: bool
    """Whether it means something only at full resolution."""
    visible: bool = True


class Overlays(QObject):
    """The optional layers, by name. An invisible one is not computed until it is visible again."""

    visibility_changed = Signal(str, bool)

    def __init__(self, controller: Controller, shelf: Shelf) -> None:
        super().__init__(controller)
        self._controller, self._shelf = controller, shelf
        self._overlays: dict[str, _Overlay] = {}

    def show(self, name: str, compute: Compute, kind: Kind = "labels", **style: Any) -> None:
        """Keep a layer of `compute(snapshot, image, plane, window)` up to date. `style` goes to napari."""
        fine, old = style.pop("fine", False), self._overlays.get(name)
        if old is None:
            usual = {"colormap": "magma", "opacity": 0.7} if kind == "image" else {}
            sheet = Sheet(self._shelf, name, Rank.OVERLAY, kind, **usual | style)
            sheet.made = lambda layer: layer.events.visible.connect(lambda: self._follow(name, layer.visible))
        drawing = old.drawing if old else Drawing(sheet, self._controller, compute)
        drawing.compute = _as_labels(compute) if kind == "labels" else compute
        self._overlays[name] = _Overlay(drawing, fine)
        drawing.sheet.restyle(visible=True, **style if old else {})
        self._update(name)

    def mark(self, position: tuple[float, float] | None) -> None:
        """Ring a pixel of the open plane, or with None remove the ring."""
        if position is None:
            self.conceal(RING)
            return
        place = self._controller.image, self._controller.plane
        radius = max(4.0, _RING_SHARE * max(self._shelf.seen().shape))

        def ring(snapshot: object, image: str, plane: int, window: Window) -> Array | None:
            if (image, plane) != place:
                return None
            rows, columns = np.ogrid[window.slices]
            outside = (np.hypot(rows - position[0], columns - position[1]) - radius) / max(1, radius / 10)
            # White inside black shows on any image.
            return np.select([outside < 0, outside < 1, outside < 2], [0, 1, 2]).astype(np.uint8)

        self.show(RING, ring, opacity=1.0, colormap=label_colors({1: "#ffffff", 2: "#000000"}))

    def conceal(self, name: str) -> None:
        """Make a layer invisible. Removing it would stall the window, as napari then collects garbage."""
        if name in self._overlays and self._overlays[name].visible:
            self._follow(name, False)
            if (layer := self._overlays[name].drawing.sheet.layer) is not None:
                layer.visible = False

    def hide(self, name: str) -> None:
        if name in self._overlays:
            self._controller.cancel(f"overlay {name}")
            self._overlays.pop(name).drawing.remove()

    def update(self) -> None:
        for name in self._overlays:
            self._update(name)

    def clear(self) -> None:
        """Remove the layers until there is an image again."""
        for name, overlay in self._overlays.items():
            self._controller.cancel(f"overlay {name}")
            overlay.drawing.remove()

    def _follow(self, name: str, visible: bool) -> None:
        if name in self._overlays and self._overlays[name].visible != visible:
            self._overlays[name].visible = visible
            self._update(name)
            self.visibility_changed.emit(name, visible)

    def _update(self, name: str) -> None:
        shelf, overlay = self._shelf, self._overlays[name]
        self._controller.cancel(f"overlay {name}")
        if shelf.frame is not None:
            overlay.drawing.move(shelf.frame, shelf.plane)
            if overlay.visible and (shelf.frame.step == 1 or not overlay.fine):
                drawing = overlay.drawing
                stream(self._controller, shelf, f"overlay {name}", drawing.compute, drawing.write)


def _as_labels(compute: Compute) -> Compute:
    """napari draws labels wider than 16 bits with parallel kernels, which must not meet ours."""

    def narrow(snapshot: Snapshot, image: str, plane: int, window: Window) -> Array | None:
        values = compute(snapshot, image, plane, window)
        return None if values is None else values.astype(np.uint8 if values.itemsize == 1 else np.uint16)

    return narrow
