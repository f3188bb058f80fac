"""What a file format hands over: a header, and a way to read part of the stored array."""

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import Cancelled, RtmError
from rtm_core.images.units import Length, PixelSize
from rtm_core.limits import MAX_DECODED_PIXELS, MAX_PARTS

Box = tuple[slice, ...]
"""One slice for each stored axis, with both ends given and inside the array."""
Color = tuple[int, int, int]
GeoTag = tuple[int, int, int, Any]
"""A GeoTIFF tag: code, data type, count and value."""
TURNS = {2: (0, 0, 1), 3: (0, 1, 1), 4: (0, 1, 0), 5: (1, 0, 0), 6: (1, 0, 1), 7: (1, 1, 1), 8: (1, 1, 0)}
"""For each EXIF orientation: whether to transpose, then to reverse the rows, and the columns."""
OPTIONAL_READERS = ("czifile", "nd2", "liffile", "mrcfile", "pydicom", "nibabel", "h5py")
"""The packages of the extra `formats`."""


class UnreadableImage(RtmError):
    """A file that is missing, damaged, too large or of an unknown kind. A batch skips it and goes on."""


@dataclass(frozen=True)
class Calibration:
    """Where the pixels lie in the world."""

    pixel_size: tuple[float, float] | None = None
    """Height and width of a pixel on the specimen, or on the ground at the middle of a map."""
    unit: str | None = None
    plane_spacing: float | None = None
    """Distance between z planes."""
    geo_tags: tuple[GeoTag, ...] = ()
    """What makes a TIFF of the same shape lie in the same place."""
    transform: tuple[float, float, float, float, float, float] | None = None
    """(a, b, c, d, e, f): a pixel's corner is at x = a·column + b·row + c, y = d·column + e·row + f."""
    epsg: int | None = None
    crs: str | None = None
    """The map's coordinate system as WKT, whether or not it has an EPSG code."""
    ground_areas: Callable[[Array, Array], Array] | None = None
    """On a map, the square metres of the pixels at these rows and columns."""

    @classmethod
    def of(cls, height: Length, width: Length, depth: Length = (None, None), into: str | None = None) -> Self:
        """As `PixelSize.of`. Without a real width it is empty."""
        size = PixelSize.of(height, width, depth, into)
        return cls((size.height, size.width), size.unit, size.spacing) if size else cls()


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
    no_data: tuple[float | None, ...] = ()
    """The value that marks no data in each channel, or one for all."""
    valid: Callable[[int, slice, slice], Array] | None = None
    """A mask band: takes the level, rows and columns, and is false where there is no data."""
    palette: bytes | None = None
    """Red, green and blue of each index, if the values are indices."""
    orientation: int = 1
    """The EXIF code."""
    lossy: bool = False
    calibration: Calibration = Calibration()
    inverted: Callable[[int, Box], Array] | None = None
    """As `read`, for what ImageJ shows of a file with an inverting lookup table."""
    key: Hashable = None
    """Tells it from the other images of its file, in caches."""


def whole_box(shape: tuple[int, ...]) -> Box:
    return tuple(slice(0, size) for size in shape)


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


def check_parts(path: Path, count: int) -> None:
    if count > MAX_PARTS:
        raise UnreadableImage(f"{path} has {count:,} images; the limit is {MAX_PARTS:,}. Split it.")


def check_size(path: Path, end: int) -> None:
    """Refuse a file that stops before the last byte of its pixels."""
    if end > path.stat().st_size:
        raise UnreadableImage(f"{path} is damaged: it holds fewer pixels than its header says. Replace it.")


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
        if isinstance(error, ModuleNotFoundError) and error.name in OPTIONAL_READERS:
            raise UnreadableImage(
                f"{path} needs the reader {error.name}, which is in the extra `formats`. "
                'Install it with: pip install "rtm-napari[formats]"'
            ) from error
        cause = (str(error).splitlines() or [type(error).__name__])[0][:120]
        raise UnreadableImage(f"{path} is damaged or unsupported ({cause}). Replace or remove it.") from error
