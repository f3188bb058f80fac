"""Sizes, centres and shared borders of the regions in a region map."""

import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.compiled import compiled
from rtm_core.regions.table import RegionTable


def tabulate(regions: Array, features: Arrays) -> RegionTable:
    """The table of a region map (H, W), in which −1 is no data."""
    count = int(regions.max()) + 1
    sizes, centres = _moments(regions, count)
    pairs, borders = _shared_borders(regions, count)
    return RegionTable(sizes, centres, pairs, borders, features)


@compiled()
def _moments(regions: Array, count: int) -> tuple[Array, Array]:
    height, width = regions.shape
    sizes = np.zeros(count, np.int32)
    sums = np.zeros((count, 2), np.int64)
    for y in range(height):
        for x in range(width):
            region = regions[y, x]
            if region >= 0:
                sizes[region] += 1
                sums[region, 0] += y
                sums[region, 1] += x
    centres = np.empty((count, 2), np.float32)
    for region in range(count):
        centres[region, 0] = (sums[region, 0] / sizes[region] + 0.5) / height
        centres[region, 1] = (sums[region, 1] / sizes[region] + 0.5) / width
    return sizes, centres


@compiled()
def _shared_borders(regions: Array, count: int) -> tuple[Array, Array]:
    """Each region keeps a linked list of its lower-numbered neighbours."""
    height, width = regions.shape
    capacity = 3 * count  # The graph of 4-connected regions is planar.
    pairs = np.empty((capacity, 2), np.int32)
    borders = np.zeros(capacity, np.int32)
    heads, links = np.full(count, -1, np.int32), np.empty(capacity, np.int32)
    found = 0
    for y in range(height):
        for x in range(width):
            here = regions[y, x]
            for there in (regions[max(y - 1, 0), x], regions[y, max(x - 1, 0)]):
                low, high = min(here, there), max(here, there)
                if low == high or low < 0:
                    continue
                pair = heads[high]
                while pair >= 0 and pairs[pair, 0] != low:
                    pair = links[pair]
                if pair < 0:
                    pair, found = found, found + 1
                    pairs[pair, 0], pairs[pair, 1] = low, high
                    links[pair], heads[high] = heads[high], pair
                borders[pair] += 1
    return pairs[:found].copy(), borders[:found].copy()
