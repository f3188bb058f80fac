"""HDF5: each dataset is an image, with its axes as ilastik, Fiji or h5py's labels give them."""

import json
import math
import re
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.decoded import recent, stamp
from rtm_core.images.location import Location, Part, beside
from rtm_core.images.raster import Box, Calibration, Raster, UnreadableImage, box_shape, check_decodable

LARGEST_SLAB = 2**28
"""Bytes."""
SMALLEST_SIDE = 16
"""A dataset without two sides this long is a table."""
ASIDE = re.compile(
    r"(^|[/_ -])(masks?|labels?|gt|segmentation|thumbnail)(/|$)|/s\d+/[1-9]\d*/cells$", re.IGNORECASE
)
"""Annotations that are kept with their image, and the coarser levels of BigDataViewer."""


def _open(path: Path) -> Any:
    """Without a lock, which fails on many network drives and would keep the file's owner from writing."""
    return h5py.File(path, "r", locking=False)


def list_parts(path: Path) -> list[Part]:
    """Links to other files are not followed."""
    parts = []

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.ndim > 1 and node.dtype.kind in "buif":
            table = sorted(node.shape)[-2] < SMALLEST_SIDE
            parts.append(Part(Location(path, name), name, aside=table or bool(ASIDE.search(name))))

    with _open(path) as file:
        file.visititems(visit)
    return parts


def read_header(location: Location, indices: bool) -> Raster:
    path = location.path
    with _open(path) as file:
        dataset = file[location.part]
        sources = [source.file_name for source in dataset.virtual_sources()] if dataset.is_virtual else []
        for name in {*sources, *(name for name, _, _ in dataset.external or ())} - {"."}:
            # HDF5 would fill in zeros for a file that is missing.
            if not beside(path, name).is_file():
                raise UnreadableImage(f"{path} has its pixels in {name}, which is missing. Put it beside it.")
        check_decodable(path, chunks := dataset.chunks or (1,) * dataset.ndim)
        shape, dtype = dataset.shape, dataset.dtype.newbyteorder("=")
        axes, calibration = _described(dataset)

    def decode(box: Box) -> Array:
        with _open(path) as file:
            return np.asarray(file[location.part][box], dtype)

    def read(level: int, box: Box) -> Array:
        # A chunk is decoded whole, so the other planes in it are kept for their turn.
        slab = tuple(
            slice(first := span.start // chunk * chunk, min(first + chunk, size)) if length == 1 else span
            for span, length, chunk, size in zip(box, box_shape(box), chunks, shape, strict=True)
        )
        if slab == box or math.prod(box_shape(slab)) * dtype.itemsize > LARGEST_SLAB:
            return decode(box)
        within = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, slab, strict=True))
        return recent((stamp(path), location.part, repr(slab)), partial(decode, slab))[within]

    return Raster(path, (shape,), axes, dtype, read, calibration=calibration)


def _described(dataset: Any) -> tuple[str, Calibration]:
    attributes = dataset.attrs
    if "axistags" in attributes:
        names = [axis["key"] for axis in json.loads(attributes["axistags"])["axes"]]
    else:
        names = [dimension.label for dimension in dataset.dims]
    axes = "".join(name[0].upper() if name[:1].upper() in tuple("TZCYX") else "Q" for name in names)
    sizes = [(size, "µm") for size in np.ravel(attributes.get("element_size_um", ()))]
    if len(axes) != dataset.ndim or axes.count("Y") != 1 or axes.count("X") != 1:
        axes = "ZYX" if len(sizes) == dataset.ndim == 3 else "Q" * dataset.ndim
    if len(sizes) < 2:
        return axes, Calibration()
    return axes, Calibration.of(sizes[-2], sizes[-1], sizes[-3] if len(sizes) > 2 else (None, None))
