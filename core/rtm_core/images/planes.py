"""Any stored array as upright planes of (rows, columns, channels), with its values as stored."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.axes import resolve_axes
from rtm_core.images.formats.pictures import open_picture
from rtm_core.images.raster import Calibration, Raster, UnreadableImage, decoding
from rtm_core.images.window import Window
from rtm_core.limits import MAX_CHANNELS, MAX_PLANE_PIXELS, MAX_PLANES

GREY = ("grey",)
RGB = ("red", "green", "blue")
TURNS = {2: (0, 0, 1), 3: (0, 1, 1), 4: (0, 1, 0), 5: (1, 0, 0), 6: (1, 0, 1), 7: (1, 1, 1), 8: (1, 1, 0)}
"""For each EXIF orientation: whether to transpose, then to reverse the rows, and the columns."""


def open_raster(path: Path, indices: bool = False) -> Raster:
    """Read the header. A file's first bytes tell its format, whatever its suffix."""
    with decoding(path):
        if path.is_dir():
            from rtm_core.images.formats.ome_zarr import open_zarr

            return open_zarr(path)
        with path.open("rb") as file:
            signature = file.read(4)
        if signature.startswith((b"II", b"MM")):
            from rtm_core.images.formats.tiff import open_tiff

            return open_tiff(path, indices)
        return open_picture(path, signature, indices)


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
        self.alpha = opacity and "S" in self.axes and "C" not in self.axes
        count = math.prod(stored[i] for i in self._channel_axes) - self.alpha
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
        if self._transposed and stored.pixel_size:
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
            pixels = pixels.reshape(*window.shape, len(self.channels) + self.alpha)
        return np.flip(pixels, tuple(axis for axis in (0, 1) if self._reversed[axis]))

    def missing(self, pixels: Array, channels: list[int]) -> Array | None:
        """Where pixels from `read` hold no data in these channels; None if this file cannot have any."""
        marks = []
        if self.alpha:
            marks.append(pixels[..., -1] == 0)
        if self.raster.no_data is not None:
            marks.append((pixels[..., : len(self.channels)] == self.raster.no_data).all(-1))
        if pixels.dtype.kind == "f":
            marks.append(~np.isfinite(pixels[..., channels]).all(-1))
        return np.logical_or.reduce(marks) if marks else None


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
