"""Writing masks and other planes, window by window, in the shape and calibration of their image."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from rtm_core.arrays import Array
from rtm_core.atomic import atomic_write
from rtm_core.colors import rgb
from rtm_core.errors import RtmError
from rtm_core.images.axes import as_planes, check_axes
from rtm_core.images.plane_order import time_first
from rtm_core.images.raster import Calibration
from rtm_core.images.source import ImageSource
from rtm_core.images.units import MICROMETRES, unit_symbol
from rtm_core.images.window import Window
from rtm_core.limits import MAX_DECODED_PIXELS
from rtm_core.progress import Progress, silent

Reader = Callable[[int, Window], Array]
TILE = 1024
UNTILED_SIDE = 1536
"""Planes with no side above this are asked for whole, and others in tiles."""
IMAGEJ_PIXELS = 2**31 - 1
"""ImageJ opens no larger plane, so larger ones are written in tiles, which it does not read either."""
STRIP_ROWS = 64
SUFFIXES = {"tiff": ".tif", "ome-tiff": ".ome.tif", "ome-zarr": ".ome.zarr"}
PLACE = ".aux.xml"
"""Added to a PNG's name, the file in which GDAL, QGIS and ArcGIS look for its place on the map."""


class MaskStyle(NamedTuple):
    """How ids are to be written, and what they stand for."""

    format: str
    """One of `ExportSettings.format`."""
    names: Mapping[int, str]
    colors: Mapping[int, str]

    @property
    def palette(self) -> Array | None:
        """(256, 3) uint8, black for 0; None unless it is asked for and can hold the ids."""
        if self.format != "palette" or max(self.colors, default=0) > 255:
            return None
        return np.array([rgb(self.colors.get(id, "#000000")) for id in range(256)], np.uint8)


def mask_suffix(source: ImageSource, wanted: str = "png") -> str:
    """That of the format wanted, but ".tif" for the stacks and huge planes that a PNG cannot hold."""
    fits = not source.plane_shape and math.prod(source.shape) <= MAX_DECODED_PIXELS
    return SUFFIXES.get(wanted, ".png" if fits else ".tif")


def windows(shape: Sequence[int], side: int | None = None) -> list[Window]:
    """What a reader is asked for in each plane, in order."""
    whole, side = Window.whole(shape), side or _usual_side(shape)
    return list(whole.split(side)) if side else [whole]


def _usual_side(shape: Sequence[int]) -> int | None:
    return None if max(shape) <= UNTILED_SIDE else TILE


def write_mask(
    path: Path, source: ImageSource, read: Reader, side: int | None = None, style: MaskStyle | None = None
) -> None:
    """Write what `read` gives for each plane and window: ids (h, w), a picture or channels (h, w, C).

    The suffix picks PNG or TIFF, unless the `style` of ids asks for an OME format. Three 8-bit channels are
    RGB. `side` asks for smaller windows. An OME-Zarr is a folder, and is not whole until this returns.
    """
    if style and style.format == "ome-zarr":
        from rtm_core.images.pyramids import write_ome_zarr

        write_ome_zarr(path, source, read, style.names, style.colors)
        return
    palette = style.palette if style else None
    with atomic_write(path, durable=False) as temporary:
        if style and style.format == "ome-tiff":
            from rtm_core.images.pyramids import write_ome_tiff

            write_ome_tiff(temporary, source, read)
        elif path.suffix.lower() == ".png":
            _write_png(temporary, source, read, palette)
        else:
            _write_planes(temporary, source, read, side, palette)


def _write_png(path: Path, source: ImageSource, read: Reader, palette: Array | None) -> None:
    if source.plane_shape:
        raise RtmError(f"{source.path} is a stack, which a PNG cannot hold. Export it as TIFF.")
    first, blocks = _peeked(read(0, window) for window in windows(source.shape))
    whole = np.empty((*source.shape, *first.shape[2:]), first.dtype)
    for window, block in zip(windows(source.shape), blocks, strict=True):
        whole[window.slices] = block
    save_png(path, whole, palette)


def save_png(path: Path, pixels: Array, palette: Array | None = None) -> None:
    picture = Image.fromarray(pixels)
    if palette is not None:
        picture.putpalette(palette.tobytes())
    picture.save(path, "PNG", compress_level=3)


def write_place(path: Path, calibration: Calibration) -> None:
    """The `PLACE` of a picture of a map. Unlike a world file, it holds the CRS too."""
    from xml.etree.ElementTree import Element, SubElement, tostring

    assert calibration.transform
    a, b, c, d, e, f = calibration.transform
    root = Element("PAMDataset")
    SubElement(root, "SRS").text = calibration.crs
    SubElement(root, "GeoTransform").text = ", ".join(map(str, (c, a, b, f, d, e)))
    with atomic_write(path, durable=False) as temporary:
        temporary.write_text(tostring(root, "unicode"), "utf-8")


def _peeked(blocks: Iterator[Array]) -> tuple[Array, Iterator[Array]]:
    first = next(blocks)
    return first, itertools.chain([first], blocks)


def _write_planes(
    path: Path, source: ImageSource, read: Reader, side: int | None, palette: Array | None
) -> None:
    """As plain ImageJ reads a TIFF: in strips, with a page for each channel, and its own description.

    The channels of a map stay in one page, where a GIS looks for bands.
    """
    plane_axes, planes = time_first(source)
    parts, calibration = windows(source.shape, side), source.calibration
    first, blocks = _peeked(read(plane, window) for plane in planes.ravel().tolist() for window in parts)
    is_rgb = first.shape[2:] == (3,) and first.dtype == np.uint8
    channels = first.shape[2:] if not is_rgb else ()
    shape = (*planes.shape, *source.shape, *first.shape[2:])
    axes = plane_axes + "YX" + ("S" if is_rgb else "C") * (first.ndim - 2)
    layout: dict[str, Any] = {}
    if palette is not None:
        layout = {"photometric": "palette", "colormap": palette.T.astype(np.uint16) * 257}
    if math.prod(source.shape) > IMAGEJ_PIXELS or (channels and calibration.transform):
        _write_tiff(path, blocks, shape, first.dtype, axes, calibration, side=side, **layout)
        return
    if channels:
        shape, axes = (*planes.shape, *channels, *source.shape), plane_axes + "CYX"
        blocks = _by_channel(blocks, parts, path.parent)
    rows = _strip_rows(source.shape[0], band=parts[0].bottom)
    layout |= {
        "tile": None,
        "rowsperstrip": rows,
        "bigtiff": math.prod(shape) * first.itemsize > 2**32 - 2**27,
    }
    if (plane_axes or channels) and set(plane_axes) <= set("TZ"):
        layout |= _hyperstack(shape, axes, calibration)
    _write_tiff(path, _strips(blocks, parts, rows), shape, first.dtype, axes, calibration, **layout)


def _by_channel(blocks: Iterator[Array], parts: list[Window], folder: Path) -> Iterator[Array]:
    """All the windows of a plane's first channel, then of its second. Meanwhile they wait in a file."""
    from imagecodecs import zstd_decode, zstd_encode

    for first in blocks:
        if len(parts) == 1:
            yield from np.moveaxis(first, -1, 0)
            continue
        with tempfile.TemporaryFile(dir=folder) as file:
            places = [
                [
                    (file.tell(), file.write(zstd_encode(channel.tobytes(), 1)))
                    for channel in np.moveaxis(block, -1, 0)
                ]
                for block in itertools.chain([first], itertools.islice(blocks, len(parts) - 1))
            ]
            for of_channel in zip(*places, strict=True):
                for window, (start, length) in zip(parts, of_channel, strict=True):
                    file.seek(start)
                    yield np.frombuffer(zstd_decode(file.read(length)), first.dtype).reshape(window.shape)


def _strip_rows(height: int, band: int) -> int:
    """No strip spans two bands of windows. ImageJ misreads the lengths of exactly two small strips."""
    if band < height:
        return math.gcd(STRIP_ROWS, band)
    return STRIP_ROWS if height > 2 * STRIP_ROWS else height


def _strips(blocks: Iterator[Array], parts: list[Window], rows: int) -> Iterator[bytes]:
    """Compressed strips, from the windows of page after page."""
    from imagecodecs import deflate_encode

    across = sum(window.top == 0 for window in parts)
    for first in blocks:
        band = np.concatenate([first, *itertools.islice(blocks, across - 1)], axis=1)
        for top in range(0, len(band), rows):
            yield bytes(deflate_encode(band[top : top + rows].tobytes(), 1))


def _hyperstack(shape: tuple[int, ...], axes: str, calibration: Calibration) -> dict[str, Any]:
    """ImageJ wants the resolution in the unit of its description, which is plain ASCII."""
    import tifffile

    stated: dict[str, Any] = {"mode": "grayscale"} if "C" in axes else {}
    layout: dict[str, Any] = {"metadata": None}
    if calibration.pixel_size and calibration.unit and not calibration.transform:
        height, width = calibration.pixel_size
        layout |= {"resolution": (1 / width, 1 / height), "resolutionunit": "NONE"}
        stated["unit"] = "".join(
            c if c.isascii() else f"\\u{ord(c):04X}" for c in calibration.unit.replace("µ", "u")
        )
    if calibration.plane_spacing:
        stated["spacing"] = calibration.plane_spacing
    return layout | {"description": tifffile.imagej_description(shape, axes, rgb="S" in axes, **stated)}


def _write_tiff(
    path: Path,
    blocks: Iterator[Array] | Iterator[bytes],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    axes: str,
    calibration: Calibration,
    channels: Sequence[str] = (),
    side: int | None = None,
    **layout: Any,
) -> None:
    """In tiles if it is large, unless `layout` has other arguments for tifffile."""
    import tifffile

    samples = shape[-1] if axes[-1] in "CS" else 1
    side = side or _usual_side([shape[axes.index(axis)] for axis in "YX"])
    is_rgb = axes[-1] == "S" and samples >= 3
    metadata: dict[str, Any] = {"axes": axes, **({"channels": list(channels)} if channels else {})}
    if calibration.pixel_size and calibration.unit:
        metadata["unit"] = calibration.unit
    if calibration.plane_spacing:
        metadata["spacing"] = calibration.plane_spacing
    options: dict[str, Any] = dict(
        shape=shape,
        dtype=dtype,
        bigtiff=math.prod(shape) * dtype.itemsize > 2**31,
        photometric="rgb" if is_rgb else "minisblack",
        planarconfig="contig" if samples > 1 else None,
        tile=(side, side) if side else None,
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
        metadata=metadata,
        extratags=[(*tag, True) for tag in calibration.geo_tags],
        **_resolution(calibration),
    )
    tifffile.imwrite(path, blocks, **options | layout)


def _resolution(calibration: Calibration) -> dict[str, Any]:
    """In pixels per centimetre where the ratio of two 32-bit numbers can hold that."""
    if calibration.pixel_size is None or calibration.geo_tags:
        return {}
    height, width = calibration.pixel_size
    per_cm = MICROMETRES["cm"] / MICROMETRES.get(calibration.unit or "", math.inf)
    if 1e-4 < per_cm / width < 1e9:
        return {"resolution": (per_cm / width, per_cm / height), "resolutionunit": "CENTIMETER"}
    return {"resolution": (1 / width, 1 / height), "resolutionunit": "NONE"}


def save_array(
    path: Path,
    data: Any,
    axes: str,
    channels: Sequence[str] = (),
    pixel_size: Sequence[float] | None = None,
    unit: str | None = None,
    progress: Progress = silent,
) -> None:
    """Store a numpy, dask or zarr array as a TIFF that `open_image` reads back, one window at a time.

    `axes` has a letter for each axis: Y, X, C for channels, S for RGB(A) samples, and T, Z or Q for planes.
    """
    axes = check_axes(axes)
    dtype = np.dtype(np.uint8 if data.dtype == bool else data.dtype)
    if len(axes) != len(data.shape) or dtype.kind not in "uif" or 0 in data.shape:
        raise RtmError(f"An array of {data.dtype} and shape {data.shape} is not an image with axes {axes}.")
    if "C" not in axes and "S" in axes and data.shape[axes.index("S")] < 3:
        axes = axes.replace("S", "C")
    inner = [axes.index(axis) for axis in "YXS" if axis in axes]
    outer = [i for i in range(len(axes)) if i not in inner]
    parts = windows([data.shape[i] for i in inner[:2]])
    places = list(np.ndindex(*(data.shape[i] for i in outer)))

    def blocks() -> Iterator[Array]:
        for done, (place, window) in enumerate(itertools.product(places, parts)):
            progress("Copying the image", done, len(places) * len(parts))
            key = dict(zip(outer + inner[:2], (*place, *window.slices), strict=True))
            block = np.asarray(data[tuple(key.get(i, slice(None)) for i in range(len(axes)))])
            block = block.transpose(np.argsort(np.argsort(inner)))
            yield block * np.uint8(255) if block.dtype == bool else block

    size = None if pixel_size is None else (abs(float(pixel_size[0])), abs(float(pixel_size[1])))
    shape = tuple(int(data.shape[i]) for i in outer + inner)
    stored_axes = as_planes("".join(axes[i] for i in outer + inner))
    with atomic_write(path) as temporary:
        calibration = Calibration(size, unit_symbol(unit))
        _write_tiff(temporary, blocks(), shape, dtype, stored_axes, calibration, channels=channels)
