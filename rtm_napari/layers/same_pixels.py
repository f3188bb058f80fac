"""Whether layers still hold the pixels of the file that they were read from."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_core.progress import Progress

if TYPE_CHECKING:
    from pathlib import Path

_SIDE = 2048


def same_pixels(arrays: Sequence[Any], file: Path, axes: str | None, progress: Progress) -> bool:
    """Whether one array, or one for each channel, is all of a file as the project would read it."""
    from rtm_core.images import ReadOptions, UnreadableImage, list_images, open_image

    # A link would bring in the file's other series too.
    if not file.exists() or len(list_images(file).images) != 1:
        return False
    try:
        source = open_image(file, ReadOptions(axes=axes))
        stored = source.stored
        split = "" if len(arrays) == 1 else "C" if "C" in stored.axes else "S"
        sizes = zip(stored.axes, stored.raster.shapes[0], strict=True)
        own = [(axis, size) for axis, size in sizes if size > 1 and axis != split]
        wanted = [size for _, size in own]
        if stored.raster.orientation != 1 or any([n for n in one.shape if n > 1] != wanted for one in arrays):
            return False
        parts = list(
            itertools.product(np.ndindex(source.plane_shape), Window.whole(source.shape).split(_SIDE))
        )
        if all(map(_is_zarr_as_stored, arrays)):
            parts = [parts[len(parts) // 2]]  # It may be huge, and edits to it go to its files.
        for done, (position, window) in enumerate(parts):
            progress("Comparing with the file", done, len(parts))
            shown = np.stack([_part(one, [axis for axis, _ in own], position, window) for one in arrays], -1)
            held = stored.read(
                int(np.ravel_multi_index(position or (0,), source.plane_shape or (1,))), window
            )
            if stored.raster.valid and not stored.raster.alpha:  # A mask band is no part of what is shown.
                held = held[..., :-1]
            if not np.array_equal(shown.ravel(), held.ravel(), equal_nan=True):
                return False
    except UnreadableImage:
        return False
    return True


def _part(array: Any, axes: list[str], position: tuple[int, ...], window: Window) -> Array:
    """A window of a plane, channels last. `axes` are those of the array that are longer than 1."""
    inner = {"Y": window.slices[0], "X": window.slices[1], "C": slice(None), "S": slice(None)}
    leading = iter(position)
    keys = iter([inner[axis] if axis in inner else next(leading) for axis in axes])
    values = np.asarray(array[tuple(next(keys) if size > 1 else 0 for size in array.shape)])
    left = [axis for axis in axes if axis in inner]
    return values.transpose([left.index(axis) for axis in inner if axis in left])


def _is_zarr_as_stored(array: Any) -> bool:
    return type(array).__module__.startswith("zarr") or str(getattr(array, "name", "")).startswith(
        "from-zarr"
    )
