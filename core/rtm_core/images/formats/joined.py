"""Plain files that were joined by name into a stack or into channels."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.location import Location
from rtm_core.images.raster import Box, Raster, UnreadableImage, box_shape, decoding


def joined(location: Location, open_one: Callable[[Path], Raster]) -> Raster:
    """The grid's axes come before those of its files, which must all be alike."""
    labels = dict(location.grid)
    counts = tuple(map(len, labels.values()))
    members = [_squeezed(open_one(path)) for path in location.files]
    first = members[0]
    if math.prod(counts) != len(members):
        raise UnreadableImage(
            f"{location.path} lacks files that it was joined with. Remove it, and add it again."
        )
    for member in members:
        if _form(member) != _form(first):
            raise UnreadableImage(
                f"{member.path} is {_form(member)}, but {first.path.name} is {_form(first)}, "
                "and only files that are stored alike can be joined. Move one away, or change the pattern."
            )
    sizes = dict(zip(first.axes, first.shapes[0], strict=True))
    if repeated := [axis for axis in labels if axis in sizes]:
        raise UnreadableImage(
            f"{first.path} has a {repeated[0]} axis of its own. Join along another, or not at all."
        )
    # Opacity has no place among joined channels.
    samples = sizes.get("S", 1) - ("C" in labels and first.alpha)
    own = [
        tuple(samples if axis == "S" else size for axis, size in zip(first.axes, shape, strict=True))
        for level, shape in enumerate(first.shapes)
        if all(member.shapes[: level + 1] == first.shapes[: level + 1] for member in members)
    ]
    numbers = np.arange(len(members)).reshape(counts)

    def read(level: int, box: Box) -> Array:
        chosen, inner = numbers[box[: len(counts)]].ravel(), box[len(counts) :]
        result = np.empty((len(chosen), *box_shape(inner)), first.dtype)
        for target, number in zip(result, chosen, strict=True):
            with decoding(members[number].path):
                target[...] = members[number].read(level, inner)
        return result.reshape(box_shape(box))

    channels = first.channels
    if "C" in labels:
        names = [f"channel {int(label)}" if label.isdecimal() else label for label in labels["C"]]
        colours = [" red", " green", " blue"] if samples == 3 else [""]
        channels = tuple(name + colour for name, colour in itertools.product(names, colours))
    return replace(
        first,
        shapes=tuple((*counts, *shape) for shape in own),
        axes="".join(labels) + first.axes,
        read=read,
        channels=channels,
        alpha=first.alpha and "C" not in labels,
        alpha_tag=first.alpha_tag and "C" not in labels,
        no_data=_markers(members[: len(labels["C"])], samples) if "C" in labels else first.no_data,
        inverted=None,
    )


def _squeezed(raster: Raster) -> Raster:
    """Without the axes of length one, in which a grey PNG and a grey TIFF differ."""
    kept = [n for n, axis in enumerate(raster.axes) if raster.shapes[0][n] > 1 or axis in "YX"]

    def read(level: int, box: Box) -> Array:
        spans = dict(zip(kept, box, strict=True))
        whole = tuple(spans.get(n, slice(0, 1)) for n in range(len(raster.axes)))
        return raster.read(level, whole).reshape(box_shape(box))

    shapes = tuple(tuple(shape[n] for n in kept) for shape in raster.shapes)
    return replace(raster, shapes=shapes, axes="".join(raster.axes[n] for n in kept), read=read)


def _form(raster: Raster) -> str:
    turned = f", with orientation {raster.orientation}" if raster.orientation != 1 else ""
    return f"{' × '.join(map(str, raster.shapes[0]))} ({raster.axes}) of {raster.dtype.name}{turned}"


def _markers(channels: list[Raster], samples: int) -> tuple[float | None, ...]:
    """The no-data value of each joined channel."""
    if not any(raster.no_data for raster in channels):
        return ()
    return tuple(
        marker for raster in channels for marker in ((raster.no_data or (None,)) * samples)[:samples]
    )
