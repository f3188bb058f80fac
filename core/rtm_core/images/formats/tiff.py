"""TIFF and its kin: OME-TIFF, ImageJ, GeoTIFF and pyramidal slides."""

import itertools
import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from rtm_core.arrays import Array
from rtm_core.images.decoded import Stamp, recent, stamp
from rtm_core.images.raster import Box, Calibration, Raster, UnreadableImage, check_decodable
from rtm_core.images.units import MICROMETRES, unit_symbol
from rtm_core.numerics import spread

JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
JPEG_2000 = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000)
UNSUPPORTED = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB, PHOTOMETRIC.CFA)


def open_tiff(path: Path, indices: bool) -> Raster:
    """The file's first series. With `indices`, stored values are not turned into colours."""
    with open_file(path) as tiff:
        if not tiff.series:
            raise UnreadableImage(f"{path} is damaged: it holds no image. Replace or remove it.")
        series = tiff.series[0]
        page = series.keyframe
        check_segments(path, series)
        _check_complete(path, tiff)
        if page.photometric in UNSUPPORTED:
            raise UnreadableImage(f"{path} is in {page.photometric.name} colour. Save it as RGB or grey.")
        raster = Raster(
            path,
            tuple(level.shape for level in series.levels if level.axes == series.axes),
            _axes(tiff, series.axes),
            series.dtype,
            partial(read_box, path),
            channels=channel_names(tiff),
            alpha_tag=any(sample != EXTRASAMPLE.UNSPECIFIED for sample in page.extrasamples[-1:]),
            no_data=no_data_value(page),
            orientation=int(page.tags.valueof("Orientation", 1)),
            lossy=page.compression in JPEG,
            calibration=calibration(tiff),
        )
        if raster.alpha_tag and "S" in raster.axes:
            guessed = tiff.is_shaped or "tifffile" in page.software
            raster = replace(raster, alpha=indices or _holds_opacity(raster, guessed))
        if page.photometric != PHOTOMETRIC.PALETTE and not _is_colour(page) and not raster.alpha_tag:
            raster = _samples_as_channels(raster)
        return _in_plain_colours(raster, page, indices, lookup_table=tiff.is_imagej or tiff.is_ome)


def _check_complete(path: Path, tiff: Any) -> None:
    """tifffile reads what is left of a file that was cut short, which would pass for a smaller stack."""
    series, handle = tiff.series[0], tiff.filehandle
    page = series.keyframe
    end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
    if series.dataoffset is not None:
        end = series.dataoffset + series.nbytes
    handle.seek(tiff.pages.next_page_offset)
    following = int.from_bytes(
        handle.read(tiff.tiff.offsetsize), "little" if tiff.byteorder == "<" else "big"
    )
    if (
        end > page.parent.filehandle.size
        or following >= handle.size
        or len(page.dataoffsets) < math.prod(page.chunked)
        or series.size < (tiff.imagej_metadata or {}).get("images", 1) * page.imagelength * page.imagewidth
    ):
        raise UnreadableImage(f"{path} is damaged: it holds fewer pixels than its header says. Replace it.")


def _axes(tiff: Any, axes: str) -> str:
    if tiff.is_shaped and "axes" not in stored_description(tiff) and "S" not in axes and len(axes) > 2:
        return "Q" * len(axes)  # a bare array: its rows and columns need not be the pages'
    return axes.replace("I", "Q").replace("E", "Q" if "C" in axes else "C")


def _is_colour(page: Any) -> bool:
    return page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)


def _samples_as_channels(raster: Raster) -> Raster:
    return raster if "C" in raster.axes else replace(raster, axes=raster.axes.replace("S", "C"))


def _holds_opacity(raster: Raster, guessed: bool) -> bool:
    """GDAL and tifffile tag a fourth channel as opacity unless told otherwise, so the tag needs a check.

    Opacity is mostly one value wherever it is not zero, and a measured channel is not. A marker that is on
    or off is, though. So where tifffile `guessed` the tag, it must not hide most of the other channels' data.
    """
    samples = _some_pixels(raster)
    opacity = samples[:, -1]
    shown, hidden = opacity[opacity > 0], samples[opacity == 0, :-1]
    if shown.size and np.mean(shown == shown.max()) < 0.5:
        return False
    blank = bool((hidden == hidden[:1]).all())
    return blank or len(shown) > (len(hidden) if guessed else 0)


def _some_pixels(raster: Raster) -> Array:
    """(pixels, samples) of the middle plane at its coarsest level, from a grid of squares all over it."""
    level, side, per_side = len(raster.shapes) - 1, 256, 4
    parts = []
    for axis, size in zip(raster.axes, raster.shapes[level], strict=True):
        if axis in "YX":
            starts = side * spread(math.ceil(size / side), per_side)
            parts.append([slice(start, min(start + side, size)) for start in starts.tolist()])
        else:
            parts.append([slice(0, size) if axis == "S" else slice(size // 2, size // 2 + 1)])
    squares = (
        np.moveaxis(raster.read(level, box), raster.axes.index("S"), -1) for box in itertools.product(*parts)
    )
    return np.concatenate([square.reshape(-1, square.shape[-1]) for square in squares])


def _in_plain_colours(raster: Raster, page: Any, indices: bool, lookup_table: bool) -> Raster:
    """Turn palette, inverted, CMYK and YCbCr values into grey or RGB.

    In microscopy files a palette is only a `lookup_table` for display, and the values are the data.
    """
    kind, white = page.photometric, 2**page.bitspersample - 1
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None and not lookup_table:
        table = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        if indices or "S" in raster.axes:
            return replace(raster, palette=table[:256].tobytes())
        return _from_palette(raster, table)
    if kind == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4 and raster.dtype.kind == "u":
        return _from_samples(raster, partial(_cmyk_to_rgb, white=white))
    if kind == PHOTOMETRIC.YCBCR and page.compression not in JPEG + JPEG_2000:
        return _from_samples(raster, _ycbcr_to_rgb)
    if indices or raster.dtype.kind not in "bu":
        return raster
    # tifffile writes boolean arrays as MINISWHITE without inverting them.
    boolean_array = raster.dtype == bool and page.parent.is_shaped
    if kind == PHOTOMETRIC.MINISWHITE and "S" not in raster.axes and not boolean_array:
        raster = _mapped(raster, lambda values: values ^ values.dtype.type(white))
    if 1 < page.bitspersample < 8:
        raster = _mapped(raster, lambda values: np.rint(values * (255 / white)).astype(np.uint8))
    return raster


def _mapped(raster: Raster, convert: Callable[[Array], Array]) -> Raster:
    return replace(raster, read=lambda level, box: convert(raster.read(level, box)))


def _from_palette(raster: Raster, table: Array) -> Raster:
    def read(level: int, box: Box) -> Array:
        return np.take(table, raster.read(level, box[:-1]), axis=0)[..., box[-1]]

    shapes = tuple((*shape, 3) for shape in raster.shapes)
    return replace(raster, shapes=shapes, axes=raster.axes + "S", dtype=table.dtype, read=read)


def _from_samples(raster: Raster, to_rgb: Callable[[Array], Array]) -> Raster:
    axis = raster.axes.index("S")

    def read(level: int, box: Box) -> Array:
        every = slice(0, raster.shapes[0][axis])
        samples = np.moveaxis(raster.read(level, (*box[:axis], every, *box[axis + 1 :])), axis, -1)
        colours = np.rint(to_rgb(samples.astype(np.float32))).astype(raster.dtype)
        return np.moveaxis(colours[..., box[axis]], -1, axis)

    shapes = tuple((*shape[:axis], 3, *shape[axis + 1 :]) for shape in raster.shapes)
    return replace(raster, shapes=shapes, read=read, alpha=False, alpha_tag=False)


def _cmyk_to_rgb(inks: Array, white: int) -> Array:
    return (white - inks[..., :3]) * (1 - inks[..., 3:4] / white)


def _ycbcr_to_rgb(samples: Array) -> Array:
    matrix = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]])
    return np.clip((samples[..., :3] - [0, 128, 128]) @ matrix, 0, 255)


GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
GDAL_NO_DATA = 42113
RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}
PRINT_RESOLUTIONS = (1, 72, 96)
"""Dots per inch that programs write when they know no pixel size."""
GEO_UNITS = {9001: "m", 9002: "ft", 9003: "ft"}
USER_DEFINED = 32767


def stored_description(tiff: Any) -> dict[str, Any]:
    """The JSON description that tifffile writes, and that our own files extend."""
    return tiff.shaped_metadata[0] if tiff.is_shaped and tiff.shaped_metadata else {}


def channel_names(tiff: Any) -> tuple[str, ...]:
    if (pixels := _ome_pixels(tiff)) is not None:
        return tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
    names = _imagej_names(tiff.imagej_metadata or {}) or stored_description(tiff).get("channels")
    return tuple(map(str, names)) if isinstance(names, list) else ()


def _imagej_names(description: dict[str, Any]) -> list[str]:
    """The first plane's slice labels, unless they hold a position or file name, which vary by file."""
    count = description.get("channels", 1)
    labels = list(description.get("Labels", ()))[:count] if count > 1 else []
    return [] if any(re.search(r"c:\d|\n|\.[a-zA-Z]", label) for label in labels) else labels


def no_data_value(page: Any) -> float | None:
    text = page.tags.valueof(GDAL_NO_DATA)
    return float(text.replace(",", ".")) if text and text.strip() else None


def calibration(tiff: Any) -> Calibration:
    page = tiff.series[0].keyframe
    if any(code in page.tags for code in GEO_TAGS):
        return _georeferencing(page)
    if (pixels := _ome_pixels(tiff)) is not None and pixels.get("PhysicalSizeX"):
        return _ome_calibration(pixels)
    if tiff.is_svs and (found := re.search(r"MPP\s*=\s*([\d.]+)", page.description)):
        return Calibration((float(found[1]), float(found[1])), "µm")
    return _resolution(page, tiff.imagej_metadata or stored_description(tiff))


def _ome_pixels(tiff: Any) -> ElementTree.Element | None:
    return ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels") if tiff.is_ome else None


def _ome_calibration(pixels: ElementTree.Element) -> Calibration:
    units = {axis: unit_symbol(pixels.get(f"PhysicalSize{axis}Unit", "µm")) or "" for axis in "ZYX"}
    sizes = {
        axis: float(size) * (MICROMETRES.get(units[axis], 1) / MICROMETRES.get(units["X"], 1))
        for axis in "ZYX"
        if (size := pixels.get(f"PhysicalSize{axis}"))
    }
    return Calibration((sizes.get("Y", sizes["X"]), sizes["X"]), units["X"] or None, sizes.get("Z"))


def _resolution(page: Any, description: dict[str, Any]) -> Calibration:
    ratios = [page.tags.valueof(name, (0, 0)) for name in ("YResolution", "XResolution")]
    if not all(ratios[0]) or not all(ratios[1]):
        return Calibration()
    height, width = (length / count for count, length in ratios)
    tagged = RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit", 2))
    if unit := unit_symbol(description.get("unit")):
        factor = MICROMETRES[tagged] / MICROMETRES[unit] if tagged == "cm" and unit in MICROMETRES else 1
        return Calibration((_tidy(height * factor), _tidy(width * factor)), unit, description.get("spacing"))
    if tagged is None:
        return Calibration() if height == width == 1 else Calibration((height, width))
    if tagged == "inch" and round(1 / width) in PRINT_RESOLUTIONS:
        return Calibration()
    return Calibration((_tidy(height * MICROMETRES[tagged]), _tidy(width * MICROMETRES[tagged])), "µm")


def _tidy(size: float) -> float:
    """Drop the error of storing a size as a ratio of integers."""
    return float(f"{size:.9g}")


def _georeferencing(page: Any) -> Calibration:
    tags = tuple((t.code, int(t.dtype), t.count, t.value) for t in map(page.tags.get, GEO_TAGS) if t)
    keys = page.geotiff_tags or {}
    geographic = keys.get("GTModelTypeGeoKey") == 2
    code = keys.get("GeographicTypeGeoKey" if geographic else "ProjectedCSTypeGeoKey")
    epsg = int(code) if code and code != USER_DEFINED else None
    matrix, scale, tie = (page.tags.valueof(code) for code in (34264, 33550, 33922))
    if matrix is not None:
        a, b, _, c, d, e, _, f = matrix[:8]
    elif scale is not None and tie is not None:
        a, b, d, e = scale[0], 0.0, 0.0, -scale[1]
        c, f = tie[3] - tie[0] * a, tie[4] - tie[1] * e
    else:
        return Calibration(geo_tags=tags, epsg=epsg)
    if keys.get("GTRasterTypeGeoKey") == 2:  # the coordinates are those of pixel centres
        c, f = c - (a + b) / 2, f - (d + e) / 2
    unit = "degree" if geographic else GEO_UNITS.get(keys.get("ProjLinearUnitsGeoKey", 9001))
    size = (abs(complex(b, e)), abs(complex(a, d)))
    return Calibration(size, unit, geo_tags=tags, transform=(a, b, c, d, e, f), epsg=epsg)


# Damage is reported as an error that names the file; without a handler tifffile would also print its own.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

LARGE_TILE = 2**22
"""Tiles of more pixels than this serve many windows, as strips do, and are kept once decoded."""


@dataclass(frozen=True)
class Layout:
    """Where one pyramid level's pixels lie. It outlives the open file."""

    shape: tuple[int, ...]
    keyframe: Any
    dtype: np.dtype[Any]
    offset: int | None
    """Of the whole array, if it is stored raw and in one piece."""
    pages: list[tuple[Stamp, Any] | None]


@contextmanager
def open_file(path: Path) -> Iterator[Any]:
    """Pages of one shape that were written one call at a time are a stack, not separate series."""
    with tifffile.TiffFile(path) as tiff:
        shapes = [series.shape for series in tiff.series]
        if not (tiff.is_shaped and len(shapes) > 1 and set(shapes) == {tiff.pages.first.shape}):
            yield tiff
            return
    with tifffile.TiffFile(path, is_shaped=False) as tiff:
        yield tiff


def segment_shape(page: Any) -> tuple[int, int, int, int, int]:
    """Of one tile or strip, along the axes of `page.shaped`: samples, depth, rows, columns, samples."""
    if page.is_tiled:
        return 1, page.tiledepth, page.tilelength, page.tilewidth, page.shaped[4]
    return 1, 1, min(page.rowsperstrip, page.imagelength), page.imagewidth, page.shaped[4]


def raw_offset(series: Any) -> int | None:
    return series.dataoffset if series.keyframe.is_final and not series.is_multifile else None


def check_segments(path: Path, series: Any) -> None:
    if raw_offset(series) is None:
        *sides, samples = segment_shape(series.keyframe)
        check_decodable(path, tuple(side for side in sides if side != 1), samples)


def read_box(path: Path, level: int, box: Box) -> Array:
    layout = _layout(stamp(path), level)
    if layout.offset is not None:
        stored = np.memmap(path, layout.dtype, "r", layout.offset, layout.shape)
        return np.array(stored[box], layout.dtype.newbyteorder("="))
    # The series' long axes end with those of a page; the ones before them count pages.
    long = [part for part, size in zip(box, layout.shape, strict=True) if size > 1]
    inner = tuple(long.pop() if size > 1 else slice(0, 1) for size in layout.keyframe.shaped[::-1])[::-1]
    counts = [size for size in layout.shape if size > 1][: len(long)]
    numbers = np.arange(math.prod(counts)).reshape(counts)[tuple(long)].ravel()
    result = np.zeros((len(numbers), *_sizes(inner)), layout.keyframe.dtype)
    for target, number in zip(result, numbers, strict=True):
        if page := layout.pages[number]:
            _fill(target, layout.keyframe, *page, inner)
    return result.reshape(_sizes(box))


def _sizes(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


@lru_cache(maxsize=16)
def _layout(file: Stamp, level: int) -> Layout:
    with open_file(file[0]) as tiff:
        series = tiff.series[0].levels[level]
        check_segments(file[0], series)
        offset = raw_offset(series)
        pages = [] if offset is not None else list(series)
        for page in (page for page in pages if page is not None):
            _ = page.keyframe.decode  # built on first use, for which the file must be open
        return Layout(
            series.shape,
            series.keyframe,
            series.dtype.newbyteorder(tiff.byteorder),
            offset,
            [None if page is None else (stamp(Path(page.parent.filehandle.path)), page) for page in pages],
        )


def _fill(target: Array, keyframe: Any, file: Stamp, page: Any, box: Box) -> None:
    """Copy into `target` every tile or strip of the page that meets the box."""
    steps = segment_shape(keyframe)
    grid = [math.ceil(size / step) for size, step in zip(keyframe.shaped, steps, strict=True)]
    spans = [range(p.start // step, math.ceil(p.stop / step)) for p, step in zip(box, steps, strict=True)]
    partly = target.shape[2:4] != keyframe.shaped[2:4]
    keep = partly and (not keyframe.is_tiled or math.prod(steps[:4]) > LARGE_TILE)
    with file[0].open("rb") as handle:
        for place in itertools.product(*spans):
            index = int(np.ravel_multi_index(place, grid))
            if not page.databytecounts[index]:
                target[_overlap(box, place, steps)[0]] = keyframe.nodata
                continue
            decode = partial(decode_segment, handle, page, index)
            segment = recent((file, page.dataoffsets[index]), decode) if keep else decode()
            into, out_of = _overlap(box, place, steps)
            target[into] = segment[np.newaxis][out_of]


def _overlap(box: Box, place: tuple[int, ...], steps: tuple[int, ...]) -> tuple[Box, Box]:
    """What the box and a segment share, counted from the corner of each."""
    in_box, in_segment = [], []
    for part, number, step in zip(box, place, steps, strict=True):
        corner = number * step
        start, stop = max(part.start, corner), min(part.stop, corner + step)
        in_box.append(slice(start - part.start, stop - part.start))
        in_segment.append(slice(start - corner, stop - corner))
    return tuple(in_box), tuple(in_segment)


def decode_segment(handle: Any, page: Any, index: int) -> Array:
    """One tile or strip, shaped (depth, rows, columns, samples)."""
    handle.seek(page.dataoffsets[index])
    data = handle.read(page.databytecounts[index])
    if len(data) < page.databytecounts[index]:
        raise EOFError("the file ends early")
    keyframe = page.keyframe
    return keyframe.decode(data, index, jpegtables=page.jpegtables, jpegheader=keyframe.jpegheader)[0]
