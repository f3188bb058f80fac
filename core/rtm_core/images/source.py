"""An image as the rest of the program sees it: planes of values from 0 to 1."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images import intensity, viewing
from rtm_core.images.axes import AmbiguousAxes
from rtm_core.images.intensity import Range, Ranges
from rtm_core.images.location import Location
from rtm_core.images.opening import located, open_raster
from rtm_core.images.planes import GREY, RGB, Planes
from rtm_core.images.raster import UnreadableImage
from rtm_core.images.scaling import Scale, scale_of
from rtm_core.images.units import PixelSize, converted
from rtm_core.images.window import Window
from rtm_core.progress import Progress, silent
from rtm_core.settings import Settings

__all__ = ["AmbiguousAxes", "ImageSource", "ReadOptions", "UnreadableImage", "choose_ranges", "open_image"]

PROFILED_IMAGES = 200
"""Of each number type, when ranges are chosen."""


class ReadOptions(Settings):
    """How to read the images of a collection."""

    axes: str | None = None
    """Such as "CYX", for files that do not say; files that it cannot describe are read as they are."""
    channels: tuple[str, ...] | None = None
    """The names or numbers of the channels to read, in this order; None for all."""
    ranges: Ranges = {}  # noqa: RUF012 (pydantic copies defaults)
    """From `choose_ranges`. Each image is read by itself and these alone: see `scaling.py`."""
    pixel_size: PixelSize | None = None
    """In place of the file's. Without a spacing, the file's spacing stands."""
    inverted_luts: bool = False
    """Whether ImageJ's inverting lookup table inverts the values, as for models that learned it so."""


class ImageSource:
    """One image. It keeps no pixels and no open file, and any thread may read from it."""

    def __init__(self, stored: Planes, options: ReadOptions, location: Location) -> None:
        self.stored = stored
        self.options = options
        self.location = location
        self.path = stored.raster.path
        self.shape = stored.shapes[0]
        self.plane_shape = stored.plane_shape
        self.plane_axes = stored.plane_axes
        self.planes = math.prod(self.plane_shape)
        self.all_channels = stored.channels
        self.channels = tuple(map(self._channel_name, options.channels or stored.channels))
        if self.channels == RGB and stored.channels == GREY:
            self.channels = GREY
        self._picks = [self._channel_index(name) for name in self.channels]
        self.is_picture = len(self.channels) == 1 or self.channels == RGB
        self.calibration = stored.calibration
        if size := options.pixel_size:
            spacing = size.spacing or converted(
                self.calibration.plane_spacing, self.calibration.unit, size.unit
            )
            self.calibration = replace(
                self.calibration,
                pixel_size=(size.height, size.width),
                unit=size.unit,
                plane_spacing=spacing,
                ground_areas=None,
            )
        self.pixel_size = self.calibration.pixel_size
        self.unit = self.calibration.unit

    def __reduce__(self) -> tuple[Any, ...]:
        return open_image, (self.location, self.options)

    @property
    def size(self) -> PixelSize | None:
        """`pixel_size`, `unit` and the spacing of planes as one value, which prints as users type it."""
        if not (self.pixel_size and self.unit):
            return None
        spacing = self.calibration.plane_spacing if "Z" in self.plane_axes else None
        return PixelSize(width=self.pixel_size[1], height=self.pixel_size[0], unit=self.unit, spacing=spacing)

    def pixel_areas(self, rows: ArrayLike, columns: ArrayLike) -> Array | None:
        """The true area in `unit`² of the pixels at these indices, which broadcast and may be fractions.

        It is the same everywhere, except on a map. None if the pixel size is not known.
        """
        rows, columns = np.asarray(rows), np.asarray(columns)
        if self.calibration.ground_areas:
            return self.calibration.ground_areas(rows, columns)
        shape = np.broadcast_shapes(rows.shape, columns.shape)
        return np.broadcast_to(math.prod(self.pixel_size), shape) if self.pixel_size else None

    def _channel_name(self, chosen: str) -> str:
        """A channel is chosen by its name, or else by its number, from 1."""
        numbered = {str(number): name for number, name in enumerate(self.all_channels, 1)}
        return chosen if chosen in self.all_channels else numbered.get(chosen, chosen)

    def _channel_index(self, name: str) -> int:
        if name in self.all_channels:
            return self.all_channels.index(name)
        if self.all_channels == GREY and name in RGB:
            return 0
        raise RtmError(
            f"{self.path} has no channel {name!r}: it has {', '.join(self.all_channels)}. "
            "Choose by those names or by number from 1, or use images with the same channels."
        )

    @cached_property
    def _scale(self) -> Scale:
        return scale_of(self.stored, self.options.ranges)

    @property
    def clipped(self) -> bool:
        """Whether most pixels of a chosen channel lie outside the range, and so read as plain 0 or 1."""
        return not self._scale.clipped.isdisjoint(self._picks)

    @property
    def adjustment(self) -> str | None:
        """In a few words, the other bit depth or baseline that it was found to have; None for most images."""
        return self._scale.adjustment

    def read(self, plane: int = 0, window: Window | None = None) -> Array:
        """float32 (h, w, C) from 0 to 1, with NaN in every channel where there is no data."""
        return self.scale(self.stored.read(plane, window or Window.whole(self.shape)))

    def scale(self, pixels: Array) -> Array:
        """Stored pixels as `read` gives them."""
        missing = self.stored.missing(pixels, self._picks)
        if self._picks != list(range(pixels.shape[-1])):
            pixels = pixels[..., self._picks]
        values = self._scale.apply(pixels, self._picks)
        if missing is not None:
            values[missing] = np.nan
        return values

    def thumbnail(self, plane: int = 0, side: int = 128) -> Array:
        """uint8 RGB, at most `side` pixels each way."""
        return viewing.thumbnail(self, plane, side)

    def display(self) -> list[Any]:
        """Pyramid levels for a viewer, finest first, shaped (*plane_shape, H, W), then C unless it is 1.

        8-bit files give uint8 and others float32 from 0 to 1. Stacks and large images are read on demand.
        """
        return viewing.pyramid(self)


def open_image(path: Path | str | Location, options: ReadOptions | None = None) -> ImageSource:
    """Read the header. Raises `UnreadableImage` or `AmbiguousAxes`.

    Of a file that holds several images this is the first. `list_images` gives the location of each.
    """
    options = options or ReadOptions()
    location = path if isinstance(path, Location) else located(Path(path))
    raster = open_raster(location, inverted_luts=options.inverted_luts)
    return ImageSource(Planes(raster, options.axes), options, location)


def choose_ranges(
    sources: Iterable[ImageSource], known: Mapping[str, Range] | None = None, progress: Progress = silent
) -> Ranges:
    """The intensity ranges of a collection, for `ReadOptions`. 8-bit images are not read.

    `known` ranges are kept, and only other number types and channels are measured.
    """
    known = known or {}
    by_keys: dict[tuple[str, ...], list[Planes]] = {}
    fixed: Ranges = {}
    for source in sources:
        keys = intensity.range_keys(source.stored)
        if span := intensity.FIXED.get(source.stored.raster.dtype.name):
            fixed |= dict.fromkeys(keys, Range(low=span[0], high=span[1]))
        elif not set(keys) <= set(known):
            by_keys.setdefault(keys, []).append(source.stored)
    chosen = [
        each for alike in by_keys.values() for each in alike[:: math.ceil(len(alike) / PROFILED_IMAGES)]
    ]
    profiles = []
    for done, planes in enumerate(chosen):
        progress("Measuring intensities", done, len(chosen))
        try:
            profiles.append(intensity.profile(planes))
        except UnreadableImage:
            continue  # named when its turn comes to be read
    ranges = intensity.shared_ranges([each for each in profiles if each], known)
    # Beside other types 8-bit ones are recorded, or they would be matched to those as a type never seen.
    return fixed | ranges if ranges else {}
