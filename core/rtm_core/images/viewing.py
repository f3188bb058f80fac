"""Images for the eye: thumbnails, and pyramids that a viewer reads on demand."""

import colorsys
import math
from typing import Any, Protocol

import numpy as np
from PIL import Image

from rtm_core.arrays import Array
from rtm_core.images.decoded import recent, stamp
from rtm_core.images.planes import Planes
from rtm_core.images.raster import decoding
from rtm_core.images.window import Window

SINGLE_LEVEL_SIDE = 4096
"""Planes up to this side are shown whole. Larger ones get a pyramid, and an overview no larger than this."""
COARSEST_SIDE = 1024
BLOCK = 2048


class Viewable(Protocol):
    """Stored planes, and how their pixels become the chosen channels from 0 to 1."""

    stored: Planes
    channels: tuple[str, ...]

    def scale(self, pixels: Array) -> Array: ...


def to_rgb(pixels: Array) -> Array:
    """uint8 RGB from what `ImageSource.read` gives. Channels other than one or three get a hue each."""
    values = np.nan_to_num(pixels)
    count = values.shape[-1]
    if count != 3:
        hues = np.array([colorsys.hsv_to_rgb((1 / 3 + i / count) % 1, count > 1, 1) for i in range(count)])
        values = values @ (hues / np.maximum(hues.sum(0) / 2, 1)).astype(np.float32)
    return np.rint(np.clip(values, 0, 1) * 255).astype(np.uint8)


def thumbnail(source: Viewable, plane: int, side: int) -> Array:
    shapes = source.stored.shapes
    level = max((i for i, shape in enumerate(shapes) if max(shape) >= side), default=0)
    if max(shapes[level]) > SINGLE_LEVEL_SIDE:
        pixels = _overview(source, plane, level)
    else:
        pixels = source.stored.read(plane, Window.whole(shapes[level]), level)
    step = max(1, max(pixels.shape[:2]) // (3 * side))
    picture = Image.fromarray(to_rgb(source.scale(pixels[::step, ::step])))
    shrink = min(side / max(picture.size), 1)
    width, height = (max(round(length * shrink), 1) for length in picture.size)
    return np.array(picture.resize((width, height)))


def pyramid(source: Viewable) -> list[Any]:
    if max(source.stored.shapes[0]) <= SINGLE_LEVEL_SIDE:
        level = Level(source, 0, 1)
        return [level if source.stored.plane_shape else level[...]]
    last = len(source.stored.shapes) - 1
    halvings = math.ceil(math.log2(max(source.stored.shapes[last]) / COARSEST_SIDE))
    stored = [Level(source, level, 1) for level in range(last + 1)]
    return stored + [Level(source, last, 2**power) for power in range(1, halvings + 1)]


def _overview_step(shape: tuple[int, int]) -> int:
    return 2 ** max(0, math.ceil(math.log2(max(shape) / SINGLE_LEVEL_SIDE)))


def _overview(source: Viewable, plane: int, level: int) -> Array:
    """A whole level thinned to a size that can be kept, since making it reads every tile."""
    shape = source.stored.shapes[level]
    with decoding(source.stored.raster.path):
        key = stamp(source.stored.raster.path), source.stored.raster.key, source.stored.axes, plane, level
    return recent(key, lambda: _thinned(source, plane, level, Window.whole(shape), _overview_step(shape)))


def _thinned(source: Viewable, plane: int, level: int, window: Window, step: int) -> Array:
    """Every `step`th stored pixel of the window, read block by block."""
    stored = source.stored
    shape = [math.ceil(size / step) for size in window.shape]
    result = np.empty((*shape, len(stored.channels) + stored.alpha), stored.raster.dtype)
    for block in window.split(max(BLOCK, step)):
        pixels = stored.read(plane, block, level)[::step, ::step]
        top, left = (block.top - window.top) // step, (block.left - window.left) // step
        result[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return result


class Level:
    """A read-only array of every `step`th pixel of a stored level, indexed by integers and slices."""

    def __init__(self, source: Viewable, level: int, step: int) -> None:
        self._source, self._level, self._step = source, level, step
        sides = [math.ceil(size / step) for size in source.stored.shapes[level]]
        channels = [len(source.channels)] if len(source.channels) > 1 else []
        self.shape = (*source.stored.plane_shape, *sides, *channels)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.dtype = np.dtype(np.uint8 if source.stored.raster.dtype == np.uint8 else np.float32)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Array:
        key = self._spelled_out(key)
        lead = len(self._source.stored.plane_shape)
        planes = np.arange(math.prod(self.shape[:lead])).reshape(self._source.stored.plane_shape)[key[:lead]]
        rows, columns = (np.arange(self.shape[axis])[key[axis]] for axis in (lead, lead + 1))
        result = np.zeros((planes.size, rows.size, columns.size, len(self._source.channels)), self.dtype)
        if result.size:
            window = Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
            for target, plane in zip(result, planes.flat, strict=True):
                pixels = self._read(int(plane), window)
                target[:] = pixels[rows.ravel() - window.top][:, columns.ravel() - window.left]
        result = result.reshape((*planes.shape, *rows.shape, *columns.shape, result.shape[-1]))
        return result[..., key[lead + 2] if len(key) > lead + 2 else 0]

    def _spelled_out(self, key: Any) -> tuple[Any, ...]:
        parts = list(key) if isinstance(key, tuple) else [key]
        gap = next((i for i, part in enumerate(parts) if part is Ellipsis), len(parts))
        before, after = parts[:gap], parts[gap + 1 :]
        return (*before, *[slice(None)] * (self.ndim - len(before) - len(after)), *after)

    def _read(self, plane: int, window: Window) -> Array:
        source, step = self._source, self._step
        height, width = source.stored.shapes[self._level]
        kept = _overview_step((height, width))
        if step >= kept > 1:
            pixels = _overview(source, plane, self._level)[:: step // kept, :: step // kept][window.slices]
        else:
            bottom, right = min(window.bottom * step, height), min(window.right * step, width)
            part = Window(window.top * step, window.left * step, bottom, right)
            if step == 1:
                pixels = source.stored.read(plane, part, self._level)
            else:
                pixels = _thinned(source, plane, self._level, part, step)
        values = np.nan_to_num(source.scale(pixels), copy=False)
        return np.rint(values * 255).astype(np.uint8) if self.dtype == np.uint8 else values
