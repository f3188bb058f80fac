"""Reading part of a TIFF series by decoding only the tiles or strips under it."""

import itertools
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from rtm_core.arrays import Array
from rtm_core.images.raster import Box, check_decodable
from rtm_core.images.recent import Stamp, recent, stamp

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
