"""The size, shape and brightness of objects.

These are the measures of scikit-image's `regionprops`, to which the tests hold them. That needs each object
in memory, which the tissue of a slide is not, so here they are made of sums that add up across blocks.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from rtm_core.arrays import Array
from rtm_core.compiled import compiled
from rtm_core.objects.sums import covariances, moments
from rtm_core.objects.volume import Box, Volume, corner
from rtm_core.progress import Progress

WHOLE_NUMBERS = ("object", "id", "plane", "time", "pixels", "left", "top", "width", "height", "depth")
REALS = ("area", "volume", "x", "y", "z", "perimeter", "surface", "major_axis", "minor_axis")
_STEPS = np.zeros(50)
"""The length of outline at a rim pixel, by 1 + 2 × the rim pixels beside it + 10 × those at its corners."""
_STEPS[[5, 7, 15, 17, 25, 27]], _STEPS[[21, 33]], _STEPS[[13, 23]] = 1, 2**0.5, (1 + 2**0.5) / 2
_NEIGHBOURS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])


def row_type(channels: int) -> np.dtype[np.void]:
    """One object. Its fields are the columns of objects.csv, with NaN for a blank."""
    return np.dtype(
        [(name, np.int64) for name in WHOLE_NUMBERS]
        + [(name, np.float64) for name in (*REALS, "circularity", "sphericity")]
        + [("touches_border", bool), ("mean", np.float64, (channels,)), ("total", np.float64, (channels,))]
    )


def bounds(ids: Array, count: int, origin: Array) -> Array:
    """(count + 1, 6): each id's first plane, row and column, then minus their ends, so that minima merge."""
    found = np.full((count + 1, 6), np.iinfo(np.int64).max)
    for id, box in enumerate(ndimage.find_objects(ids, count) if count else (), 1):
        if box:
            found[id] = *(origin + corner(box)), *(-origin - [side.stop for side in box])
    return found


def measure(volume: Volume, read: Callable[[Box], Array], classes: Array, progress: Progress) -> Array:
    """A `row_type` for each of the objects 1 to N, given a reader of their ids, and their classes (N,)."""
    count, source, sides = len(classes), volume.source, np.array(volume.voxel.sides)
    sums, outline, ground = np.zeros((count + 1, 4, 4)), np.zeros(count + 1), np.zeros(count + 1)
    ground_areas = source.calibration.ground_areas if volume.ndim == 2 else None
    totals = np.zeros((count + 1, len(source.all_channels)))
    boxes = np.full((count + 1, 6), np.iinfo(np.int64).max)
    for done, block in enumerate(blocks := volume.blocks(halo=2) if count else []):
        progress("Measuring objects", done, len(blocks))
        padded = read(block.padded)
        ids, first = np.ascontiguousarray(padded[block.inner]), corner(block.inner)
        sums += moments(ids, count, corner(block.core))
        np.minimum(boxes, bounds(ids, count, corner(block.core)), out=boxes)
        if volume.ndim == 2:
            _add_perimeters(outline, np.pad(padded[0], 2), first[1:] + 2, ids.shape[1:], sides[1:])
        else:
            _add_surfaces(outline, np.pad(padded, 1), first + 1, ids.shape, _NEIGHBOURS, _crofton(sides))
        for own, place in zip(ids, volume.places(block.core), strict=True):
            inside = own > 0
            owners, values = own[inside], source.stored.read(*place)[inside]
            for channel, total in enumerate(totals.T):
                total += np.bincount(owners, values[:, channel], count + 1)
            if ground_areas:
                ground += np.bincount(owners, ground_areas(*np.ogrid[place[1].slices])[inside], count + 1)
    rows = np.zeros(count, row_type(totals.shape[1]))
    rows["object"], rows["id"], rows["pixels"] = np.arange(1, count + 1), classes, sums[1:, 0, 0]
    rows["time"] = volume.time
    rows["total"], rows["mean"] = totals[1:], totals[1:] / sums[1:, 0, :1]
    _set_places(rows, volume, sums[1:], boxes[1:])
    _set_shapes(rows, volume, sums[1:], outline[1:])
    if ground_areas:
        rows["area"] = ground[1:]
    return rows


def _set_places(rows: Array, volume: Volume, sums: Array, boxes: Array) -> None:
    """Like the outlines, positions count from the corner of the first pixel, not from its centre."""
    origin = np.array([0, volume.window.top, volume.window.left])
    starts, ends = boxes[:, :3] + origin, origin - boxes[:, 3:]
    rows["z"], rows["y"], rows["x"] = (sums[:, 0, 1:] / sums[:, 0, :1] + origin + 0.5).T
    rows["plane"] = np.take(volume.planes, starts[:, 0])
    rows["top"], rows["left"] = starts[:, 1:].T
    rows["depth"], rows["height"], rows["width"] = (ends - starts).T
    at_border = (starts == origin) | (ends == origin + volume.shape)
    rows["touches_border"] = at_border[:, -volume.ndim :].any(1)


def _set_shapes(rows: Array, volume: Volume, sums: Array, outline: Array) -> None:
    ndim, sides = volume.ndim, np.array(volume.voxel.sides)
    size = rows["pixels"] * sides[-ndim:].prod()
    spread = np.linalg.eigvalsh((covariances(sums) * np.outer(sides, sides))[:, -ndim:, -ndim:])
    axes = 2 * np.sqrt((ndim + 2) * spread.clip(0))
    rows["major_axis"], rows["minor_axis"] = axes[:, -1], axes[:, 0]
    known, outline_or_tiny = size if volume.voxel.unit else np.nan, np.maximum(outline, 1e-100)
    # The pixel grid can take the roundness of the smallest objects past 1.
    if ndim == 2:
        rows["area"], rows["perimeter"] = known, outline
        rows["circularity"] = np.minimum(4 * np.pi * size / outline_or_tiny**2, 1)
        rows[["volume", "surface", "sphericity", "z"]] = np.nan
    else:
        rows["volume"], rows["surface"] = known, outline
        rows["sphericity"] = np.minimum(np.cbrt(36 * np.pi * size**2) / outline_or_tiny, 1)
        rows[["area", "perimeter", "circularity"]] = np.nan


@compiled()
def _on_rim(ids: Array, y: int, x: int, id: int) -> bool:
    return ids[y, x] == id and not ids[y - 1, x] == ids[y + 1, x] == ids[y, x - 1] == ids[y, x + 1] == id


@compiled()
def _add_perimeters(sums: Array, ids: Array, first: Array, shape: tuple[int, ...], sides: Array) -> None:
    """`skimage.measure.perimeter`, with each step stretched as the pixels are."""
    for y in range(first[0], first[0] + shape[0]):
        for x in range(first[1], first[1] + shape[1]):
            id = ids[y, x]
            if id and _on_rim(ids, y, x, id):
                code, in_pixels, in_units = 1, 0.0, 0.0
                for down in range(-1, 2):
                    for across in range(-1, 2):
                        if (down or across) and _on_rim(ids, y + down, x + across, id):
                            code += 10 if down and across else 2
                            in_pixels += math.hypot(down, across)
                            in_units += math.hypot(down * sides[0], across * sides[1])
                if in_pixels:
                    sums[id] += _STEPS[code] * in_units / in_pixels


def _crofton(sides: Array) -> Array:
    """The surface that one step out of an object stands for, towards each of the 26 neighbours.

    By Crofton's formula, a surface is four times its mean shadow. Each direction has a share of the sphere.
    """
    from scipy.spatial import SphericalVoronoi

    lengths = np.linalg.norm(_NEIGHBOURS * sides, axis=1)
    shares = SphericalVoronoi(_NEIGHBOURS * sides / lengths[:, None]).calculate_areas() / (4 * np.pi)
    return 4 * shares * sides.prod() / lengths


@compiled()
def _add_surfaces(
    sums: Array, ids: Array, first: Array, shape: tuple[int, ...], steps: Array, weights: Array
) -> None:
    for z in range(first[0], first[0] + shape[0]):
        for y in range(first[1], first[1] + shape[1]):
            for x in range(first[2], first[2] + shape[2]):
                id = ids[z, y, x]
                if id:
                    for k in range(len(steps)):
                        if ids[z + steps[k, 0], y + steps[k, 1], x + steps[k, 2]] != id:
                            sums[id] += weights[k]
