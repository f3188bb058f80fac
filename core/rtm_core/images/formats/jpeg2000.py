"""JPEG 2000, through the OpenJPEG in rasterio, which decodes part of an image and its coarser levels."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp

from rtm_core.arrays import Array
from rtm_core.images.decoded import recent, stamp
from rtm_core.images.formats.geography import open_dataset
from rtm_core.images.formats.sidecars import with_geography
from rtm_core.images.location import Location
from rtm_core.images.raster import Box, Raster, UnreadableImage, box_shape
from rtm_core.images.window import Window

BLOCK = 1024
"""GDAL decodes squares of this side, unless the file's own tiles are smaller."""


@contextmanager
def _alone(path: Path, level: int = 0) -> Iterator[Any]:
    """The file without its sidecars, which could send GDAL elsewhere for the coarser levels."""
    with open_dataset(
        path, level, GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_PAM_ENABLED="NO"
    ) as dataset:
        yield dataset


def read_header(location: Location, indices: bool) -> Raster:
    path = location.path
    with _alone(path) as dataset:
        if dataset.tags(ns="OVERVIEWS"):
            raise UnreadableImage(f"{path} refers to another file, which is not followed. Save it anew.")
        count, dtype, kinds = dataset.count, np.dtype(dataset.dtypes[0]), dataset.colorinterp
        levels = 1 + len(dataset.overviews(1))
        table = None
        if kinds[0] == ColorInterp.palette and not indices:
            table = np.array([colour[:3] for _, colour in sorted(dataset.colormap(1).items())], np.uint8)
    shapes = []
    for level in range(levels):
        with _alone(path, level) as dataset:
            shapes.append((*dataset.shape, count if table is None else 3))

    def decode(level: int, block: Window) -> Array:
        with _alone(path, level) as dataset:
            pixels = dataset.read(window=((block.top, block.bottom), (block.left, block.right)))
        return np.moveaxis(pixels, 0, -1) if table is None else table[pixels[0]]

    def read(level: int, box: Box) -> Array:
        window = Window(box[0].start, box[1].start, box[0].stop, box[1].stop)
        result = np.empty(box_shape(box), dtype)
        for top in range(window.top // BLOCK * BLOCK, window.bottom, BLOCK):
            for left in range(window.left // BLOCK * BLOCK, window.right, BLOCK):
                block = Window(top, left, top + BLOCK, left + BLOCK).padded(0, shapes[level])
                pixels = recent((stamp(path), indices, level, block), partial(decode, level, block))
                shared = block.intersection(window) or block
                result[shared.relative_to(window).slices] = pixels[
                    (*shared.relative_to(block).slices, box[2])
                ]
        return result

    alpha = count in (2, 4) and kinds[-1] == ColorInterp.alpha
    axes = "YXS" if shapes[0][2] - alpha in (1, 3) else "YXC"
    return with_geography(Raster(path, tuple(shapes), axes, dtype, read, alpha=alpha), location, tagged=True)
