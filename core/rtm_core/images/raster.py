"""What a file format hands over: a header, and a way to read part of the stored array."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import Cancelled, RtmError
from rtm_core.limits import MAX_DECODED_PIXELS

Box = tuple[slice, ...]
"""One slice for each stored axis, with both ends given and inside the array."""
Color = tuple[int, int, int]
GeoTag = tuple[int, int, int, Any]
"""A GeoTIFF tag: code, data type, count and value."""


class UnreadableImage(RtmError):
    """A file that is missing, damaged, too large or of an unknown kind. A batch skips it and goes on."""


@dataclass(frozen=True)
class Calibration:
    """Where the pixels lie in the world."""

    pixel_size: tuple[float, float] | None = None
    """Height and width of a pixel."""
    unit: str | None = None
    plane_spacing: float | None = None
    """Distance between z planes."""
    geo_tags: tuple[GeoTag, ...] = ()
    transform: tuple[float, float, float, float, float, float] | None = None
    """(a, b, c, d, e, f): a pixel's corner is at x = a·column + b·row + c, y = d·column + e·row + f."""
    epsg: int | None = None
    crs: str | None = None
    """The map's coordinate system as WKT, whether or not it has an EPSG code."""


@dataclass(frozen=True)
class Raster:
    """An array in a file. It holds neither pixels nor an open file."""

    path: Path
    shapes: tuple[tuple[int, ...], ...]
    """Of each pyramid level, finest first."""
    axes: str
    """Y, X, C for channels, S for colour samples, Q where the file does not say; the rest are planes."""
    dtype: np.dtype[Any]
    read: Callable[[int, Box], Array]
    """Takes the level and the box. The result may be shared, so it must not be changed."""
    channels: tuple[str, ...] = ()
    alpha: bool = False
    """Whether the last sample is opacity."""
    alpha_tag: bool = False
    """Whether the file calls it opacity, even if its values say otherwise. Axes given with S go by this."""
    no_data: float | None = None
    palette: bytes | None = None
    """Red, green and blue of each index, if the values are indices."""
    orientation: int = 1
    """The EXIF code."""
    lossy: bool = False
    calibration: Calibration = Calibration()


def whole_box(shape: tuple[int, ...]) -> Box:
    return tuple(slice(0, size) for size in shape)


def check_decodable(path: Path, shape: tuple[int, ...], samples: int = 1) -> None:
    """Refuse a block of pixels that can only be decoded whole and is too large for that."""
    if math.prod(shape) > MAX_DECODED_PIXELS or math.prod(shape) * samples > 4 * MAX_DECODED_PIXELS:
        raise UnreadableImage(
            f"{path} holds {' × '.join(map(str, shape))} pixels in one piece; the limit is "
            f"{MAX_DECODED_PIXELS:,}. Save it as a tiled TIFF or as OME-Zarr with small chunks."
        )


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Name the file when a decoder fails. On damaged input, decoders raise errors of nearly any type."""
    try:
        yield
    except (RtmError, Cancelled):
        raise
    except FileNotFoundError as error:
        raise UnreadableImage(f"{path} is missing. Put it back, or relink the images.") from error
    except PermissionError as error:
        raise UnreadableImage(f"{path} may not be read. Check its permissions.") from error
    except Exception as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0][:120]
        raise UnreadableImage(f"{path} is damaged or unsupported ({cause}). Replace or remove it.") from error
