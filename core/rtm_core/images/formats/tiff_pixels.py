"""Reading part of a TIFF series, tile by tile or strip by strip."""

import itertools
import logging
import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from rtm_core.arrays import Array
from rtm_core.images.decoded import Stamp, recent, stamp
from rtm_core.images.formats import ome_tiff
from rtm_core.images.location import UNSTATED
from rtm_core.images.raster import Box, Raster, UnreadableImage, box_shape, check_decodable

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
def open_series(path: Path, part: str) -> Iterator[tuple[Any, Any]]:
    """The open file, and one of its series."""
    with open_file(path, part) as tiff:
        if not tiff.series:
            raise UnreadableImage(f"{path} is damaged: it holds no image. Replace or remove it.")
        # tifffile falls back on the file's first pages, which for a later image are another's.
        if tiff.is_ome and tiff.series[0].kind != "ome" and int(part or 0):
            raise UnreadableImage(
                f"{path} is damaged: image {int(part) + 1} is not as described. Replace it."
            )
        yield tiff, tiff.series[0 if tiff.is_ome or tiff.is_lsm else int(part or 0)]


@contextmanager
def open_file(path: Path, part: str = UNSTATED) -> Iterator[Any]:
    """Of an OME-TIFF set, only the image `part` is seen, and only its files are opened.

    Pages of one shape that were written one call at a time are a stack, not separate series.
    """
    options: dict[str, Any] = {"is_shaped": False}
    with tifffile.TiffFile(path) as tiff:
        if tiff.is_ome and part != UNSTATED:
            options |= {
                "omexml": ome_tiff.description(path, str(tiff.ome_metadata), int(part)),
                "is_mmstack": False,
            }
        else:
            if tiff.is_ome:
                ome_tiff.check_references(path, str(tiff.ome_metadata))
            shapes = [series.shape for series in tiff.series]
            if not (tiff.is_shaped and len(shapes) > 1 and set(shapes) == {tiff.pages.first.shape}):
                yield tiff
                return
    with tifffile.TiffFile(path, **options) as tiff:
        yield tiff


def with_mask_band(raster: Raster, path: Path) -> Raster:
    """With the mask in this file: the image's own, or a .msk. Levels that have no mask are dropped."""
    with open_file(path) as tiff:
        masks = {
            (level.keyframe.imagelength, level.keyframe.imagewidth): (
                str(index),
                number,
                level.axes,
                level.shape,
            )
            for index, series in enumerate(tiff.series)
            for number, level in enumerate(series.levels)
            if level.keyframe.is_mask or path != raster.path
        }
    sides = [(shape[raster.axes.index("Y")], shape[raster.axes.index("X")]) for shape in raster.shapes]
    if sides[0] not in masks:
        raise UnreadableImage(f"{path} holds a mask of another size than its image. Replace or remove it.")
    kept = len(list(itertools.takewhile(masks.__contains__, sides)))

    def valid(level: int, rows: slice, columns: slice) -> Array:
        part, number, axes, shape = masks[sides[level]]
        box = tuple(
            {"Y": rows, "X": columns}.get(axis, slice(0, n)) for axis, n in zip(axes, shape, strict=True)
        )
        bands = tuple(place for place, axis in enumerate(axes) if axis not in "YX")
        return np.asarray(read_box(path, part, (), number, box).any(bands))

    return replace(raster, shapes=raster.shapes[:kept], valid=valid)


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


def read_box(path: Path, part: str, others: Hashable, level: int, box: Box) -> Array:
    """`others` stands for the state of the image's further files."""
    layout = _layout(stamp(path), part, others, level)
    if layout.offset is not None:
        stored = np.memmap(path, layout.dtype, "r", layout.offset, layout.shape)
        return np.array(stored[box], layout.dtype.newbyteorder("="))
    # The series' long axes end with those of a page; the ones before them count pages.
    long = [span for span, size in zip(box, layout.shape, strict=True) if size > 1]
    inner = tuple(long.pop() if size > 1 else slice(0, 1) for size in layout.keyframe.shaped[::-1])[::-1]
    counts = [size for size in layout.shape if size > 1][: len(long)]
    numbers = np.arange(math.prod(counts)).reshape(counts)[tuple(long)].ravel()
    result = np.zeros((len(numbers), *box_shape(inner)), layout.keyframe.dtype)
    for target, number in zip(result, numbers, strict=True):
        if page := layout.pages[number]:
            _fill(target, layout.keyframe, *page, inner)
    return result.reshape(box_shape(box))


@lru_cache(maxsize=16)
def _layout(file: Stamp, part: str, others: Hashable, level: int) -> Layout:
    with open_series(file[0], part) as (tiff, whole):
        series = whole.levels[level]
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
