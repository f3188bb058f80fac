"""Splitting touching objects, by the necks in their shape and the dips in their brightness.

The mask is cut into too many basins. These merge, the least divided first, into a tree for each clump, and
the borders that are worth keeping are then chosen over the whole tree. Lengths go by the objects' own radius.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.objects.basins import basins, depth
from rtm_core.objects.settings import ClassSettings
from rtm_core.objects.specks import FEWEST_PIXELS, are_specks, typical_size
from rtm_core.objects.sums import ball, gathered, misfit, moments, weighted_median

DIVIDED = 0.02
"""The neck plus the dip that part two objects, each as a share of the lower summit."""
RIPPLE = 1
"""In pixels. The grid alone makes the depth along a thin, bent object rise and fall by up to this."""
STEP_WEIGHT, EDGE_WEIGHT = 0.3, 0.7
"""Neighbours that overlap show no dip, but differ in brightness, and have an edge between them."""
SINGLE, SIZE_WEIGHT = 1.2, 0.4
"""Above this many typical sizes a clump is split more readily, and below it less."""
PRICE = 0.015
"""Of one more object, as a share of the typical size. It keeps bumps on an outline from coming off."""
WHOLENESS = 2
"""The weight of the whole fitting an ellipse better than its parts do. It keeps long objects uncut."""
RAGGED_PAIR, RAGGED_IMAGE = (0.06, 8), (0.035, 30)
"""Necks mean little between shapes that are no ellipses, such as glands. Past this misfit, of the two parts
or of the image's typical one, the division needed rises by this factor."""
MOST_WARY = 0.7
"""Raggedness elsewhere in the image does not hold back a neck this deep."""
NOISY_GROUND = 0.65
"""Brightness says nothing once the surroundings vary by this share of their contrast with the objects."""
CORE_LEVEL = 0.95
"""Shapes are judged by what is this bright beside its neighbours, less the objects' own grain."""
LEVEL_BLUR, DEPTH_BLUR, LIKENESS_BLUR = 0.3, 0.1, 0.06
"""In radii."""


class Relief(NamedTuple):
    deep: Array
    """Each voxel's distance from the outside."""
    light: Array
    radius: float
    """Of the typical object."""
    trust: float
    """From 0 to 1, how well the light alone tells the objects from their ground."""


class Merges(NamedTuple):
    """One round of merges. No basin takes part in two."""

    keepers: Array
    absorbed: Array
    division: Array
    """The neck, plus the dip and the step in brightness."""
    whole: Array
    """The size of both parts together."""
    smaller: Array
    """The size of the smaller part."""
    rounder: Array
    """By how many voxels the whole fits an ellipse better than the parts do, or 0."""
    wariness: Array
    """The further division that the parts need for being ragged, if each is one object."""


def split(
    mask: Array, likeness: Array, painted: Array, z_step: float, settings: ClassSettings
) -> tuple[Array, int]:
    """Ids from 1 for the objects of a mask (Z, H, W), and their number.

    `likeness` is about 1 in the objects and 0 around them. Planes are `z_step` pixels apart.
    """
    ndim = 2 if len(mask) == 1 else 3
    relief = _relief(mask, likeness, z_step)
    ids, count = basins(_height(relief, z_step), mask)
    sums, borders = moments(ids, count, np.zeros(3, np.int64)), _borders(ids, relief)
    tree = _merge_all(ids, sums, borders, relief)
    scale = ball(relief.radius, ndim) / (z_step if ndim == 3 else 1)

    # A first choice tells how large and how ragged this image's objects are.
    parts = gathered(sums, _choose(tree, count, lambda _: DIVIDED + RIPPLE / relief.radius, scale), count + 1)
    parts = parts[parts[:, 0, 0] >= FEWEST_PIXELS]
    sizes = parts[:, 0, 0]
    ragged = weighted_median(misfit(parts, ndim) / sizes, sizes)
    wary = min(float(_wariness(ragged, ndim, *RAGGED_IMAGE)), MOST_WARY)
    level = np.interp(settings.splitting, (0, 0.25, 0.5, 1), (1.5, wary + 0.25, wary, -0.3)) + DIVIDED
    largest_single = SINGLE * max(typical_size(sizes, ndim), 1)

    def needed(wholes: Array) -> Array:
        oversize = np.log(wholes / largest_single).clip(-0.5, 0.5) * (1 - wary / MOST_WARY)
        return np.asarray(level - SIZE_WEIGHT * oversize if settings.splitting else np.inf)

    owners = _choose(tree, count, needed, scale)
    parts = gathered(sums, owners, count + 1)
    scraps = np.zeros(count + 1, bool)
    scraps[owners[ids[painted & mask]]] = True
    used = parts[:, 0, 0] > 0
    scraps[used] &= are_specks(parts[used], parts[used, 0, 0], settings, ndim)
    found, numbers = np.unique(_rejoined(owners, scraps, *borders[:2]), return_inverse=True)
    return numbers.astype(np.int32)[ids], len(found) - 1


def _relief(mask: Array, likeness: Array, z_step: float) -> Relief:
    light = _blur(likeness, 1, z_step)
    trust = 0.0 if mask.all() else max(0.0, 1 - float(light[~mask].std()) / NOISY_GROUND)
    deep = depth(mask, z_step)
    core = _core(mask, light, deep, trust, z_step) if trust else mask
    if core is not mask:
        deep = depth(core, z_step)
    radius = _radius(deep, core)
    np.maximum(deep, 0.3, out=deep, where=mask)  # The dim rim still needs a weight.
    if LIKENESS_BLUR * radius > 1:
        light = _blur(likeness, LIKENESS_BLUR * radius, z_step)
    return Relief(deep, np.maximum(light, 0.05, out=light), radius, trust)


def _height(relief: Relief, z_step: float) -> Array:
    """High where a voxel is deep inside, bright and far from any edge in the image."""
    height = _blur(relief.deep, max(0.8, DEPTH_BLUR * relief.radius), z_step)
    for plane, light in zip(height, relief.light if relief.trust else (), strict=False):
        level = np.log(light)
        slope = np.hypot(*(cv2.Sobel(level, -1, x, 1 - x, ksize=1) for x in (0, 1))) / 2
        plane *= np.exp(relief.trust * (level - EDGE_WEIGHT * relief.radius * slope))
    return height


def _rejoined(owners: Array, scraps: Array, a: Array, b: Array) -> Array:
    """With each scrap given back to a larger neighbour. Being painted, it would otherwise be counted."""
    heirs = np.arange(len(owners))
    for own, other in ((owners[a], owners[b]), (owners[b], owners[a])):
        beside = scraps[own] & ~scraps[other]
        heirs[own[beside]] = other[beside]
    return heirs[owners]


def _wariness(raggedness: Array | float, ndim: int, allowed: float, factor: float) -> Array:
    """A surface adds about twice as much to the misfit as an outline that is as rough."""
    return np.asarray(factor * np.maximum(raggedness / (ndim - 1) - allowed, 0))


def _radius(deep: Array, mask: Array) -> float:
    """The mean depth of a disc is a third of its radius, and that of a ball a quarter."""
    return (3 if len(mask) == 1 else 4) * float(deep[mask].mean())


def _core(mask: Array, light: Array, deep: Array, trust: float, z_step: float) -> Array:
    """The mask without its dim rims and the dim lanes between objects, which a generous mask covers."""
    radius = _radius(deep, mask)
    level = _blur(light * mask, LEVEL_BLUR * radius, z_step)[mask]
    level /= _blur(mask.astype(np.float32), LEVEL_BLUR * radius, z_step)[mask]
    relative = light[mask] / np.maximum(level, 0.05)
    quartile, median = np.percentile(relative[deep[mask] >= min(radius / 2, deep.max())], [25, 50])
    grain = np.clip(1 - quartile / max(median, 0.05), 0, 1)
    core = np.zeros_like(mask)
    core[mask] = relative > (CORE_LEVEL - grain) * min(1, 2 * trust)
    for own, whole in zip(core, mask, strict=True):
        count, dim = cv2.connectedComponents((~own).view(np.uint8), connectivity=4)
        own |= (np.bincount(dim[~whole], minlength=count) == 0)[dim]  # A dim spot inside is no lane.
    return core if core.any() else mask


def _blur(values: Array, sigma: float, z_step: float) -> Array:
    """Three box filters, whose cost does not grow with the objects, stand in for a wide Gaussian."""

    def along(image: Array, x: float, y: float) -> Array:
        if max(x, y) < 4:
            return cv2.GaussianBlur(image, (0, 0), sigmaX=max(x, 0.01), sigmaY=y)
        for _ in range(3):
            image = cv2.blur(image, (2 * int(x) + 1, 2 * int(y) + 1))
        return image

    result = np.empty_like(values)
    for plane, out in zip(values, result, strict=True):
        out[...] = along(plane, sigma, sigma)
    for row in range(values.shape[1] if len(values) > 1 else 0):
        result[:, row] = along(result[:, row], 0, sigma / z_step)
    return result


def _borders(ids: Array, relief: Relief) -> list[Array]:
    """For each pair of voxels that touch across a border: their two ids, their depth and their light."""
    found = []
    for axis in range(3):
        before, after = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
        meet = (ids[before] != ids[after]) & (ids[before] > 0) & (ids[after] > 0)
        means = ((values[before][meet] + values[after][meet]) / 2 for values in (relief.deep, relief.light))
        found.append((ids[before][meet], ids[after][meet], *means))
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def _merge_all(ids: Array, sums: Array, borders: list[Array], relief: Relief) -> list[Merges]:
    """In each round, the neighbours merge that are each other's least divided. Light is weighted by depth."""
    count, ndim, inside = len(sums), 2 if len(ids) == 1 else 3, ids > 0
    sums, misfits = sums.copy(), misfit(sums, ndim)
    owners, depths = ids[inside], relief.deep[inside]
    summits = _greatest(depths, owners, count)
    mass, glow = (np.bincount(owners, weights, count) for weights in (depths, depths * relief.light[inside]))
    a, b, passes, border_light = borders
    border_mass, border_glow = passes, passes * border_light
    rounds = []
    while (apart := a != b).any():
        keys = np.minimum(a, b).astype(np.int64) * count + np.maximum(a, b)
        keys, pairs = np.unique(keys[apart], return_inverse=True)
        a, b = np.divmod(keys, count)
        passes = _greatest(passes[apart], pairs, len(keys))
        border_mass, border_glow = (np.bincount(pairs, each[apart]) for each in (border_mass, border_glow))
        neck = 1 - passes / np.minimum(summits[a], summits[b])
        dimmer, brighter = np.sort([glow[a] / mass[a], glow[b] / mass[b]], axis=0)
        dip = np.maximum(1 - border_glow / border_mass / dimmer, 0)
        division = neck + relief.trust * (dip + STEP_WEIGHT * np.log(brighter / dimmer))
        united, sizes = misfit(sums[a] + sums[b], ndim), sums[:, 0, 0]
        gain = united - misfits[a] - misfits[b]
        chosen = _mutually_least(division + gain / (sizes[a] + sizes[b]), a, b, count)
        x, y = a[chosen], b[chosen]
        rounds.append(
            Merges(
                keepers=x,
                absorbed=y,
                division=division[chosen],
                whole=sizes[x] + sizes[y],
                smaller=np.minimum(sizes[x], sizes[y]),
                rounder=np.maximum(-gain[chosen], 0),
                wariness=_wariness((misfits[x] + misfits[y]) / (sizes[x] + sizes[y]), ndim, *RAGGED_PAIR),
            )
        )
        for values in (sums, mass, glow):
            values[x] += values[y]
        summits[x], misfits[x] = np.maximum(summits[x], summits[y]), united[chosen]
        renamed = np.arange(count)
        renamed[y] = x
        a, b = renamed[a], renamed[b]
    return rounds


def _greatest(values: Array, groups: Array, count: int) -> Array:
    greatest = np.zeros(count, values.dtype)
    np.maximum.at(greatest, groups, values)
    return greatest


def _mutually_least(scores: Array, a: Array, b: Array, count: int) -> Array:
    """The pairs that have the least score at both of their ends."""
    order = np.argsort(scores, kind="stable")
    ranks, best = np.arange(len(order)), np.full(count, len(order))
    for ends in (a, b):
        np.minimum.at(best, ends[order], ranks)
    return order[(best[a[order]] == ranks) & (best[b[order]] == ranks)]


def _choose(tree: list[Merges], count: int, needed: Callable[[Array], Array | float], scale: float) -> Array:
    """For each basin, one basin of its object. A weak border stays if strong ones below it pay for it.

    `needed` gives the division that parts clumps of given sizes. `scale` is about the size of one object.
    """
    worth, roots, owners = np.zeros(count + 1), np.arange(count + 1), np.arange(count + 1)
    for x, y, division, size, smaller, rounder, wariness in tree:
        below = worth[x] + worth[y]
        margin = (division - needed(size) - wariness * (below == 0)) * np.minimum(smaller, 2 * scale)
        worth[x] = np.maximum(0, below + margin - WHOLENESS * rounder - PRICE * scale)
        renamed, whole = np.arange(count + 1), np.zeros(count + 1, bool)
        renamed[y], whole[x] = x, worth[x] == 0
        roots = renamed[roots]
        owners = np.where(whole[roots], roots, owners)
    return owners
