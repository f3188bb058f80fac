"""Patches: a region with those around it that look like it, large enough for a person to judge."""

import heapq

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.space import Space
from rtm_core.numerics import spread
from rtm_core.regions.table import RegionTable

_MOST_REGIONS = 12
_NEARBY = 80
_SAMPLED_PAIRS = 100


def grow_patch(table: RegionTable, space: Space, seed: int, allowed: Array | None = None) -> Array:
    """The rows of a connected patch, `seed` first, among the regions that are true in `allowed` (R,).

    It stops at regions that differ from the seed more than neighbours usually do in this image, so that
    the patch of a small thing stays small.
    """
    scales = space.scales()
    usual = table.pairs[spread(len(table.pairs), _SAMPLED_PAIRS)]
    nearby = np.argsort(np.square(table.centres - table.centres[seed]).sum(1))[:_NEARBY]
    points = space.points(table.features, np.concatenate([[seed], nearby, usual.ravel()])) * scales
    own, around, ends = np.split(points, [1, 1 + len(nearby)])
    limit = np.median(np.square(ends[::2] - ends[1::2]).sum(1)) if len(usual) else 0
    distances = np.full(len(table), np.inf)
    distances[nearby] = np.square(around - own).sum(1)
    alike = (distances <= limit) & (True if allowed is None else allowed)
    alike[seed] = True
    pairs = table.pairs[alike[table.pairs].all(1)]
    patch: list[int] = []
    frontier = [(0.0, seed)]
    while frontier and len(patch) < _MOST_REGIONS:
        if (region := heapq.heappop(frontier)[1]) not in patch:
            patch.append(region)
            for neighbour in pairs[:, ::-1][pairs == region].tolist():
                heapq.heappush(frontier, (distances[neighbour], neighbour))
    return np.array(patch)
