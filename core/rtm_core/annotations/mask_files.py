"""The values in one mask file, before they are given a meaning."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.axes import AmbiguousAxes
from rtm_core.images.plane_order import time_first
from rtm_core.images.planes import Planes
from rtm_core.images.raster import Raster
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window

TRANSPARENT = -1
COLOR = 1 << 32
"""Added to 0xRRGGBB, so that colours and plain values can be told apart. Greys are plain values."""


def _voc_color(index: int) -> int:
    """PASCAL VOC's palette deals the bits of the index out to red, green and blue."""
    return sum((index >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


VOC_COLORS = [_voc_color(index) for index in range(256)]


class MaskFile:
    """A mask whose size has been checked against its image."""

    def __init__(self, raster: Raster, image: ImageSource) -> None:
        self.path = path = raster.path
        self.by_color = False
        """Whether to give the palette's colours instead of its indices."""
        stack = (*image.plane_shape, *image.shape)
        self._order = np.arange(image.planes)
        if raster.axes == "TZYX":
            self._order = np.argsort(time_first(image)[1].ravel())
        if image.plane_shape and raster.shapes[0] == stack:  # whatever its writer called the axes
            raster = replace(raster, axes=image.plane_axes + "YX", alpha=False)
        try:
            self._planes = Planes(raster, image.plane_axes + "YX" if image.plane_shape else None)
        except AmbiguousAxes as ambiguity:
            self._planes = Planes(raster, ambiguity.candidates[-1])
        self.shape, self.plane_shape = self._planes.shapes[0], self._planes.plane_shape
        self.palette = np.frombuffer(raster.palette or b"", np.uint8).reshape(-1, 3) @ [1 << 16, 1 << 8, 1]
        if self.shape != image.shape or math.prod(self.plane_shape) != image.planes:
            own, wanted = (" × ".join(map(str, (*each.plane_shape, *each.shape))) for each in (self, image))
            raise RtmError(
                f"The mask {path} has the size {own}, but its image {image.path.name} has {wanted}. "
                "Replace or remove the mask."
            )
        count = len(self._planes.channels)
        if count != 1 and (count != 3 or raster.dtype.kind == "f"):
            raise RtmError(f"{path} has {count} channels of {raster.dtype}. Save the mask with one channel.")

    @property
    def has_voc_palette(self) -> bool:
        return len(self.palette) > 20 and self.palette[:21].tolist() == VOC_COLORS[:21]

    def shown(self, value: int) -> int:
        """The colour of a palette's index, as `read` gives colours."""
        if not 0 <= value < len(self.palette):
            return value
        color = int(self.palette[value])
        return color & 255 if color == (color & 255) * 0x010101 else COLOR + color

    def blocks(self, side: int, zeros: bool = True) -> Iterator[tuple[int, Window]]:
        """Planes and windows that cover the mask. Those with only 0 cannot be told without reading them."""
        for plane in range(math.prod(self.plane_shape)):
            for window in Window.whole(self.shape).split(side):
                yield plane, window

    def read(self, plane: int, window: Window) -> Array:
        """Whole numbers: plain values, `COLOR` + 0xRRGGBB, or `TRANSPARENT`."""
        pixels = self._planes.read(int(self._order[plane]), window)
        count = len(self._planes.channels)
        missing = self._planes.missing(pixels, list(range(count)))
        if self.by_color and len(self.palette):
            values = np.array([*map(self.shown, range(int(pixels.max()) + 1))])[pixels[..., 0]]
        elif self._planes.raster.lossy:
            values = self._two_levels(pixels)
        else:
            values = _packed(pixels[..., :3]) if count == 3 else pixels[..., 0]
        if values.dtype.kind == "f":
            values = np.where(missing if missing is not None else False, 0, values)
            if np.any(values != np.rint(values)) or np.abs(values).max() >= COLOR:
                raise RtmError(f"{self.path} holds fractions, so it is not a mask. Save whole class numbers.")
        if values.dtype.kind in "bu" and values.itemsize <= 2 and missing is None:
            return values.astype(np.uint8) if values.dtype == bool else values
        values = np.maximum(values.astype(np.int64), TRANSPARENT)
        return values if missing is None else np.where(missing, TRANSPARENT, values)

    def _two_levels(self, pixels: Array) -> Array:
        """Black and white survive JPEG compression; class numbers do not."""
        dark, light = pixels.max(-1) < 64, pixels.min(-1) > 191
        if np.mean(dark | light) < 0.95 or (pixels.any() and not light.any()):
            raise RtmError(f"{self.path} is a JPEG, which blurs class values. Save the masks as PNG or TIFF.")
        return (pixels.mean(-1) > 127).astype(np.uint8) * np.uint8(255)


def _packed(pixels: Array) -> Array:
    grey = (pixels[..., 0] == pixels[..., 1]) & (pixels[..., 1] == pixels[..., 2])
    if grey.all():
        return pixels[..., 0]
    colors = (pixels >> 8 if pixels.dtype == np.uint16 and pixels.max() > 255 else pixels).astype(np.int64)
    return np.where(
        grey, colors[..., 0], COLOR + (colors[..., 0] << 16 | colors[..., 1] << 8 | colors[..., 2])
    )
