"""Any stored array as upright planes of (rows, columns, channels), with its values as stored."""

import math
from dataclasses import replace

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.axes import resolve_axes
from rtm_core.images.opening import open_raster
from rtm_core.images.raster import TURNS, Calibration, Raster, UnreadableImage, decoding
from rtm_core.images.window import Window
from rtm_core.limits import MAX_CHANNELS, MAX_PLANE_PIXELS, MAX_PLANES

__all__ = ["GREY", "RGB", "Planes", "open_raster"]

GREY = ("grey",)
RGB = ("red", "green", "blue")
HUGE = 1e30
"""No measurement is this large. A marker beyond it is the type's extreme, rounded when it was printed."""


class Planes:
    """A raster with its axes sorted out and its EXIF rotation applied."""

    def __init__(self, raster: Raster, axes: str | None = None) -> None:
        self.raster = raster
        self.axes = resolve_axes(raster.path, raster.shapes[0], raster.axes, axes)
        stored = raster.shapes[0]
        self._transposed, *self._reversed = TURNS.get(raster.orientation, (0, 0, 0))
        self._sides = [self.axes.index(axis) for axis in ("XY" if self._transposed else "YX")]
        self._plane_axes = [i for i, axis in enumerate(self.axes) if axis not in "YXCS-"]
        self._channel_axes = [self.axes.index(axis) for axis in "CS" if axis in self.axes]
        self.shapes = [(int(shape[self._sides[0]]), int(shape[self._sides[1]])) for shape in raster.shapes]
        self.plane_shape = tuple(int(stored[i]) for i in self._plane_axes)
        self.plane_axes = "".join(self.axes[i] for i in self._plane_axes)
        opacity = raster.alpha or (raster.alpha_tag and "S" in (axes or "").upper())
        self._opacity = opacity and "S" in self.axes and "C" not in self.axes
        self.alpha = self._opacity or raster.valid is not None
        """Whether `read` gives one more channel, which is 0 where there is no data."""
        count = math.prod(stored[i] for i in self._channel_axes) - self._opacity
        self._check_limits(count)
        self.channels = _channel_names(raster.channels, count)

    def _check_limits(self, channels: int) -> None:
        path = self.raster.path
        if self.raster.dtype.kind not in "buif" or 0 in self.raster.shapes[0]:
            raise UnreadableImage(f"{path} holds no pixels of a real number type. Convert or remove it.")
        for count, limit, things in (
            (math.prod(self.shapes[0]), MAX_PLANE_PIXELS, "pixels in a plane"),
            (math.prod(self.plane_shape), MAX_PLANES, "planes"),
            (channels, MAX_CHANNELS, "channels"),
        ):
            if count > limit:
                raise UnreadableImage(f"{path} has {count:,} {things}; the limit is {limit:,}. Split it.")

    @property
    def calibration(self) -> Calibration:
        stored = self.raster.calibration
        if self._transposed and stored.pixel_size and not stored.transform:
            return replace(stored, pixel_size=stored.pixel_size[::-1])
        return stored

    def read(self, plane: int, window: Window, level: int = 0) -> Array:
        """Shaped (rows, columns, channels), opacity last if there is any. It must not be changed."""
        if window.intersection(Window.whole(self.shapes[level])) != window:
            raise ValueError(f"{window} is not inside a plane of shape {self.shapes[level]}")
        box = [slice(0, size) for size in self.raster.shapes[level]]
        position = np.unravel_index(plane, self.plane_shape or (1,))
        for axis, index in zip(self._plane_axes, position, strict=False):
            box[axis] = slice(int(index), int(index) + 1)
        for axis, part, reverse in zip(self._sides, window.slices, self._reversed, strict=True):
            size = box[axis].stop
            box[axis] = slice(size - part.stop, size - part.start) if reverse else part
        with decoding(self.raster.path):
            order = self._sides + self._channel_axes
            pixels = np.moveaxis(self.raster.read(level, tuple(box)), order, range(len(order)))
            pixels = pixels.reshape(*window.shape, len(self.channels) + self._opacity)
            if self.raster.valid:
                valid = self.raster.valid(level, *(box[self.axes.index(axis)] for axis in "YX"))
                shown = valid.T if self._transposed else valid
                last = pixels[..., -1] * shown if self._opacity else shown.astype(pixels.dtype)
                pixels = np.dstack([pixels[..., : len(self.channels)], last])
        return np.flip(pixels, tuple(axis for axis in (0, 1) if self._reversed[axis]))

    def missing(self, pixels: Array, channels: list[int]) -> Array | None:
        """Where pixels from `read` hold no data in these channels; None if this file cannot have any."""
        marks = []
        if self.alpha:
            marks.append(pixels[..., -1] == 0)
        if self.raster.no_data:
            marks.append(self._marked(pixels, channels))
        if pixels.dtype.kind == "f":
            marks.append(~np.isfinite(pixels[..., channels]).all(-1))
        return np.logical_or.reduce(marks) if marks else None

    def _marked(self, pixels: Array, channels: list[int]) -> Array:
        """0 and 8-bit values also occur in data, as in pure red, so they count only in all channels at once.

        Any other marker, such as -9999, spoils the pixel wherever it is found.
        """
        count, stated = len(self.channels), self.raster.no_data
        markers = stated * count if len(stated) == 1 else stated[:count]
        found = {i: _equals(pixels[..., i], marker) for i, marker in enumerate(markers) if marker is not None}
        marked = np.logical_and.reduce(list(found.values())) if found else np.zeros(pixels.shape[:-1], bool)
        for channel in channels or range(count):
            if channel in found and markers[channel] and pixels.itemsize > 1:
                marked |= found[channel]
        return marked


def _equals(values: Array, marker: float) -> Array:
    if values.dtype.kind != "f":
        return values == marker
    if abs(marker) > HUGE:
        return values > np.float64(HUGE) if marker > 0 else values < np.float64(-HUGE)
    return np.abs(values - marker) <= abs(marker) * 2 * np.finfo(np.float32).eps


def _channel_names(stated: tuple[str, ...], count: int) -> tuple[str, ...]:
    """Distinct names. One unnamed channel is grey, and three are red, green and blue."""
    names = [name.strip() for name in stated] if len(stated) == count else [""] * count
    if count == 3 and (not any(names) or tuple(name.lower() for name in names) in (RGB, ("r", "g", "b"))):
        return RGB
    if names == [""]:
        return GREY
    return tuple(
        name if name and names.count(name) == 1 else f"{name or 'channel'} {number}"
        for number, name in enumerate(names, 1)
    )
