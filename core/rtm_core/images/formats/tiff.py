"""TIFF and its kin: OME-TIFF, ImageJ, GeoTIFF and pyramidal slides."""

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from rtm_core.arrays import Array
from rtm_core.images.decoded import recent, stamp
from rtm_core.images.formats import ome_tiff
from rtm_core.images.formats.sidecars import with_geography
from rtm_core.images.formats.tiff_pixels import (
    check_segments,
    open_file,
    open_series,
    read_box,
    with_mask_band,
)
from rtm_core.images.formats.tiff_sizes import calibration, leica_scans
from rtm_core.images.location import UNSTATED, Location, Part
from rtm_core.images.raster import Box, Raster, UnreadableImage, box_shape, check_decodable, check_parts
from rtm_core.numerics import spread

JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
JPEG_2000 = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000)
UNSUPPORTED = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB, PHOTOMETRIC.CFA)
FULL_RANGE = (0, 1, 255, 1, 128, 1, 255, 1, 128, 1, 255, 1)
"""The usual black and white of YCbCr, as six ratios."""
GDAL_TAGS = (33550, 33922, 34264, 34735, 42112, 42113)
"""Georeferencing, GDAL's metadata and its no-data value."""


def list_parts(path: Path) -> list[Part]:
    """The slide formats, but for Leica's, have the scan first, and then photos of the slide and its label."""
    with tifffile.TiffFile(path) as tiff:
        if tiff.is_ome:
            return ome_tiff.list_parts(path, str(tiff.ome_metadata))
        if not tiff.pages.is_multipage and not tiff.pages.first.subifds:
            return [Part(Location(path))]
    with open_file(path) as tiff:
        if tiff.is_scn:
            return [Part(Location(path, str(n)), tiff.series[n].name) for n in leica_scans(tiff)]
        if tiff.is_lsm:
            check_parts(path, count := math.prod(_lsm_places(tiff.series[0])))
            return [Part(Location(path, str(n)), f"position {n + 1}") for n in range(count)]
        if len(tiff.series) < 2 or tiff.series[0].kind not in ("generic", "shaped"):
            return [Part(Location(path))]
        images = {n: series for n, series in enumerate(tiff.series) if not series.keyframe.is_mask}
        images = {n: series for n, series in images.items() if not series.keyframe.is_reduced} or images
        pages = [series.keyframe for series in images.values()]
        largest = max(pages, key=lambda page: page.imagelength * page.imagewidth)
        return [
            Part(Location(path, str(n)), series.name or f"series {n + 1}", _is_preview(series, largest))
            for n, series in images.items()
        ]


def _lsm_places(series: Any) -> tuple[int, ...]:
    """The leading axes of a Zeiss LSM file, which count its tiles and stage positions."""
    return tuple(size for axis, size in zip(series.axes, series.shape, strict=True) if axis in "MP")


def _at_place(raster: Raster, places: tuple[int, ...], number: int) -> Raster:
    lead = tuple(slice(at, at + 1) for at in map(int, np.unravel_index(number, places)))
    return replace(
        raster,
        shapes=(raster.shapes[0][len(lead) :],),
        axes=raster.axes[len(lead) :],
        read=lambda level, box: raster.read(level, (*lead, *box)).reshape(box_shape(box)),
    )


def _is_preview(series: Any, largest: Any) -> bool:
    """Cameras and electron microscopes add a small copy, and do not always mark it as one."""
    page = series.keyframe
    shrink = page.imagewidth / largest.imagewidth
    small_copy = shrink <= 0.5 and abs(page.imagelength - shrink * largest.imagelength) <= 2
    return page is not largest and bool(small_copy or ome_tiff.ASIDE.search(series.name))


def read_header(location: Location, indices: bool) -> Raster:
    """With `indices`, stored values are not turned into colours."""
    path = location.path
    with open_series(path, location.part) as (tiff, series):
        page = series.keyframe
        check_segments(path, series)
        _check_complete(path, tiff, series)
        if page.photometric in UNSUPPORTED:
            raise UnreadableImage(f"{path} is in {page.photometric.name} colour. Save it as RGB or grey.")
        # The JSON that tifffile writes, and that our own files extend.
        description = tiff.shaped_metadata[tiff.series.index(series)] if series.kind == "shaped" else {}
        levels = itertools.takewhile(lambda level: _planes(level) == _planes(series), series.levels)
        raster = Raster(
            path,
            tuple(level.shape for level in levels),
            _axes(tiff, series.axes, description),
            series.dtype,
            partial(read_box, path, location.part, hash(tuple(map(stamp, location.files[1:])))),
            channels=channel_names(tiff, description),
            alpha_tag=any(sample != EXTRASAMPLE.UNSPECIFIED for sample in page.extrasamples[-1:]),
            orientation=int(page.tags.valueof("Orientation", 1)),
            lossy=page.compression in JPEG,
            calibration=calibration(tiff, series, description),
        )
        if tiff.is_lsm and location.part != UNSTATED and (places := _lsm_places(series)):
            raster = _at_place(raster, places, int(location.part))
        if raster.alpha_tag and "S" in raster.axes:
            guessed = tiff.is_shaped or "tifffile" in page.software
            raster = replace(raster, alpha=indices or _holds_opacity(raster, guessed))
        if page.photometric != PHOTOMETRIC.PALETTE and not _is_colour(page) and not raster.alpha_tag:
            raster = _samples_as_channels(raster)
        stored, raster = raster, _in_plain_colours(raster, series, indices)
        tagged = any(code in page.tags for code in GDAL_TAGS)
        masked = any(
            each.keyframe.is_mask and each.shape[-2:] == page.shaped[2:4] for each in tiff.series[1:]
        )
    if masked and "Y" in raster.axes:
        raster = with_mask_band(raster, path)
    raster = with_geography(raster, location, tagged)
    if raster.no_data and raster.read is not stored.read and stored.axes == "YX":
        # The marker is a stored value, such as an index into the palette.
        marker = raster.no_data[0]
        return replace(
            raster, no_data=(), valid=raster.valid or (lambda level, *box: stored.read(level, box) != marker)
        )
    return raster


def _planes(level: Any) -> list[tuple[str, int]]:
    """All of a level's shape but its rows and columns."""
    return [(axis, 0 if axis in "YX" else size) for axis, size in zip(level.axes, level.shape, strict=True)]


def _check_complete(path: Path, tiff: Any, series: Any) -> None:
    """tifffile reads what is left of a file that was cut short, which would pass for a smaller stack."""
    page, handle = series.keyframe, tiff.filehandle
    end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
    if series.dataoffset is not None and not page.is_subsampled:
        end = series.dataoffset + series.nbytes
    handle.seek(tiff.pages.next_page_offset)
    following = int.from_bytes(
        handle.read(tiff.tiff.offsetsize), "little" if tiff.byteorder == "<" else "big"
    )
    stated = 1 if series.kind == "ome" else (tiff.imagej_metadata or {}).get("images", 1)
    if (
        end > page.parent.filehandle.size
        or following >= handle.size
        or len(page.dataoffsets) < math.prod(page.chunked)
        or series.size < stated * page.imagelength * page.imagewidth
    ):
        raise UnreadableImage(f"{path} is damaged: it holds fewer pixels than its header says. Replace it.")


def _axes(tiff: Any, axes: str, description: dict[str, Any]) -> str:
    if tiff.is_shaped and "axes" not in description and "S" not in axes and len(axes) > 2:
        return "Q" * len(axes)  # a bare array: its rows and columns need not be the pages'
    return axes.replace("I", "Q").replace("E", "Q" if "C" in axes else "C")


def _is_colour(page: Any) -> bool:
    return page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)


def _samples_as_channels(raster: Raster) -> Raster:
    return raster if "C" in raster.axes else replace(raster, axes=raster.axes.replace("S", "C"))


def channel_names(tiff: Any, description: dict[str, Any]) -> tuple[str, ...]:
    if tiff.is_ome and (pixels := ome_tiff.first_pixels(tiff.ome_metadata)) is not None:
        return tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
    names = _imagej_names(tiff.imagej_metadata or {}) or description.get("channels")
    return tuple(map(str, names)) if isinstance(names, list) else ()


def _imagej_names(description: dict[str, Any]) -> list[str]:
    """The first plane's slice labels, unless they hold a position or file name, which vary by file."""
    count = description.get("channels", 1)
    labels = list(description.get("Labels", ()))[:count] if count > 1 else []
    return [] if any(re.search(r"c:\d|\n|\.[a-zA-Z]", label) for label in labels) else labels


def _holds_opacity(raster: Raster, guessed: bool) -> bool:
    """GDAL and tifffile tag a fourth channel as opacity unless told otherwise, so the tag needs a check.

    Opacity is mostly one value wherever it is not zero, and a measured channel is not. A marker that is on
    or off is, though. So where tifffile `guessed` the tag, it must not hide most of the other channels' data.
    """
    samples = _some_pixels(raster)
    if _are_shares(samples):
        return False
    opacity = samples[:, -1]
    shown, hidden = opacity[opacity > 0], samples[opacity == 0, :-1]
    if shown.size and np.mean(shown == shown.max()) < 0.5:
        return False
    blank = bool((hidden == hidden[:1]).all())
    return blank or len(shown) > (len(hidden) if guessed else 0)


def _are_shares(samples: Array) -> bool:
    """Whether they are probabilities, which add up to the same whole while the last one varies."""
    whole = np.iinfo(samples.dtype).max if samples.dtype.kind in "iu" else 1
    return bool(np.ptp(samples[:, -1].astype(float))) and np.allclose(samples.sum(1, float), whole, rtol=0.02)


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


def _in_plain_colours(raster: Raster, series: Any, indices: bool) -> Raster:
    """Turn palette, inverted, CMYK and YCbCr values into grey or RGB.

    In microscopy files a palette is only a lookup table for display, and the values are the data.
    ImageJ saves its inverting table as MINISWHITE.
    """
    page = series.keyframe
    lookup_table = page.parent.is_imagej or page.parent.is_ome
    kind, white = page.photometric, 2**page.bitspersample - 1
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None and not lookup_table:
        table = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        if indices or ("S" in raster.axes and not raster.alpha):
            return replace(raster, palette=table[:256].tobytes())
        if raster.alpha:
            return _from_samples(raster, lambda samples: table[samples[..., 0].astype(int)])
        return _from_palette(raster, table)
    if kind == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4 and raster.dtype.kind == "u":
        return _from_samples(raster, partial(_cmyk_to_rgb, white=white))
    if kind == PHOTOMETRIC.YCBCR and page.compression not in JPEG + JPEG_2000:
        plain = page.tags.valueof("ReferenceBlackWhite", FULL_RANGE) == FULL_RANGE and not page.is_subsampled
        return _from_samples(raster, _ycbcr_to_rgb) if plain else _through_libtiff(raster, series)
    if indices or raster.dtype.kind not in "bu":
        return raster
    # tifffile writes boolean arrays as MINISWHITE without inverting them.
    boolean_array = raster.dtype == bool and page.parent.is_shaped
    if kind == PHOTOMETRIC.MINISWHITE and "S" not in raster.axes and not boolean_array:
        inverted = _mapped(raster, lambda values: values ^ values.dtype.type(white))
        raster = replace(raster, inverted=inverted.read) if page.parent.is_imagej else inverted
    elif kind == PHOTOMETRIC.MINISWHITE and raster.alpha:
        raster = _from_samples(raster, lambda samples: white - samples[..., :1], count=1)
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


def _from_samples(raster: Raster, convert: Callable[[Array], Array], count: int = 3) -> Raster:
    """`convert` gives `count` samples, and opacity is kept after them."""
    axis = raster.axes.index("S")

    def read(level: int, box: Box) -> Array:
        every = slice(0, raster.shapes[0][axis])
        samples = np.moveaxis(raster.read(level, (*box[:axis], every, *box[axis + 1 :])), axis, -1)
        colours = np.rint(convert(samples.astype(np.float32))).astype(raster.dtype)
        if raster.alpha:
            colours = np.concatenate([colours, samples[..., -1:]], -1)
        return np.moveaxis(colours[..., box[axis]], -1, axis)

    shapes = tuple((*shape[:axis], count + raster.alpha, *shape[axis + 1 :]) for shape in raster.shapes)
    return replace(raster, shapes=shapes, read=read, alpha_tag=False)


def _through_libtiff(raster: Raster, series: Any) -> Raster:
    """tifffile cannot decode subsampled YCbCr. libtiff can, a whole page at a time."""
    path, page = raster.path, series.keyframe
    shape = (page.imagelength, page.imagewidth, 3)
    check_decodable(path, shape[:2])
    pages = np.reshape([each.index for each in series], raster.shapes[0][:-3])
    # libtiff mirrors the page as its orientation says, but does not transpose it. `Planes` does both.
    mirrored = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}.get(raster.orientation, ())

    def decode(index: int) -> Array:
        from imagecodecs import tiff_decode

        content: Any = np.memmap(path, mode="r")
        return np.flip(tiff_decode(content, index=index, asrgb=True)[..., :3], mirrored)

    def read(level: int, box: Box) -> Array:
        chosen = map(int, pages[box[:-3]].flat)
        parts = [recent((stamp(path), "page", index), partial(decode, index))[box[-3:]] for index in chosen]
        return np.reshape(parts, box_shape(box))

    return replace(raster, shapes=((*pages.shape, *shape),), axes=raster.axes[:-3] + "YXS", read=read)


def _cmyk_to_rgb(inks: Array, white: int) -> Array:
    return (white - inks[..., :3]) * (1 - inks[..., 3:4] / white)


def _ycbcr_to_rgb(samples: Array) -> Array:
    matrix = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]])
    return np.clip((samples[..., :3] - [0, 128, 128]) @ matrix, 0, 255)
