"""Writing masks and other planes, window by window, in the shape and calibration of their image."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rtm_core.arrays import Array
from rtm_core.atomic import atomic_write
from rtm_core.errors import RtmError
from rtm_core.images.axes import as_planes, check_axes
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


def mask_suffix(source: ImageSource, wanted: str = "png") -> str:
    """ ".png" if that is wanted and can hold the mask, else ".tif": for stacks and huge planes."""
    fits = not source.plane_shape and math.prod(source.shape) <= MAX_DECODED_PIXELS
    return ".png" if wanted == "png" and fits else ".tif"


def windows(shape: Sequence[int], side: int | None = None) -> list[Window]:
    """What a reader is asked for in each plane, in order."""
    whole, side = Window.whole(shape), side or _usual_side(shape)
    return list(whole.split(side)) if side else [whole]


def _usual_side(shape: Sequence[int]) -> int | None:
    return None if max(shape) <= UNTILED_SIDE else TILE


def write_mask(path: Path, source: ImageSource, read: Reader, side: int | None = None) -> None:
    """Write what `read` gives for each plane and window: ids (h, w), a picture or channels (h, w, C).

    The suffix picks PNG or TIFF. Three 8-bit channels are RGB. `side` asks for a TIFF with smaller tiles.
    """
    blocks = (read(plane, window) for plane in range(source.planes) for window in windows(source.shape, side))
    first = next(blocks)
    blocks = itertools.chain([first], blocks)  # type: ignore[assignment]
    with atomic_write(path, durable=False) as temporary:
        if path.suffix.lower() == ".png":
            _write_png(temporary, source, first, blocks)
            return
        rgb = first.shape[2:] == (3,) and first.dtype == np.uint8
        shape = (*source.plane_shape, *source.shape, *first.shape[2:])
        axes = source.plane_axes + "YX" + ("S" if rgb else "C") * (first.ndim - 2)
        _write_tiff(temporary, blocks, shape, first.dtype, axes, source.calibration, side=side)


def _write_png(path: Path, source: ImageSource, first: Array, blocks: Iterator[Array]) -> None:
    if source.plane_shape:
        raise RtmError(f"{source.path} is a stack, which a PNG cannot hold. Export it as TIFF.")
    whole = np.empty((*source.shape, *first.shape[2:]), first.dtype)
    for window, block in zip(windows(source.shape), blocks, strict=True):
        whole[window.slices] = block
    Image.fromarray(whole).save(path, "PNG", compress_level=3)


def _write_tiff(
    path: Path,
    blocks: Iterator[Array],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    axes: str,
    calibration: Calibration,
    channels: Sequence[str] = (),
    side: int | None = None,
) -> None:
    import tifffile

    samples = shape[-1] if axes[-1] in "CS" else 1
    side = side or _usual_side([shape[axes.index(axis)] for axis in "YX"])
    rgb = axes[-1] == "S" and samples >= 3
    metadata: dict[str, Any] = {"axes": axes, **({"channels": list(channels)} if channels else {})}
    if calibration.pixel_size and calibration.unit:
        metadata["unit"] = calibration.unit
    if calibration.plane_spacing:
        metadata["spacing"] = calibration.plane_spacing
    tifffile.imwrite(
        path,
        blocks,
        shape=shape,
        dtype=dtype,
        bigtiff=math.prod(shape) * dtype.itemsize > 2**31,
        photometric="rgb" if rgb else "minisblack",
        planarconfig="contig" if samples > 1 else None,
        tile=(side, side) if side else None,
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
        metadata=metadata,
        extratags=[(*tag, True) for tag in calibration.geo_tags],
        **_resolution(calibration),
    )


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
