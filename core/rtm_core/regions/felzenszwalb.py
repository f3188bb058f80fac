"""Felzenszwalb and Huttenlocher's graph segmentation, with a smallest and a largest region size."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.compiled import compiled

FOUR_NEIGHBOURS = np.array([[0, -1], [-1, 0]])
EIGHT_NEIGHBOURS = np.array([[0, -1], [-1, 0], [-1, -1], [-1, 1]])
_ABSENT = 0xFFFF
_BLOCK = 8


def felzenszwalb(
    image: Array,
    scale: float,
    min_size: int,
    max_size: int | None = None,
    valid: Array | None = None,
    steps: Array = FOUR_NEIGHBOURS,
    resolution: float = 0.125,
) -> Array:
    """Split an image (H, W, C) into regions numbered from 0 in raster order; −1 where not `valid`.

    A higher `scale` joins pixels across stronger edges. No region is smaller than `min_size`, unless it
    has no neighbour, and one passes `max_size` only by taking in a piece that has nowhere else to go.
    Edge strengths are rounded to multiples of `resolution`, which lets them be sorted in linear time.
    """
    height, width = image.shape[:2]
    valid = np.ones((height, width), bool) if valid is None else np.ascontiguousarray(valid)
    strengths = _edge_strengths(np.ascontiguousarray(image, np.float32), valid, steps, 1 / resolution)
    edges, starts = _sort_edges(strengths)
    offsets = steps[:, 0] * width + steps[:, 1]
    parents = _join(edges, starts, offsets, valid.size, scale / resolution, min_size, max_size or valid.size)
    return _number(parents, valid.ravel()).reshape(height, width)


@compiled(fastmath=True)
def _edge_strengths(image: Array, valid: Array, steps: Array, gain: float) -> Array:
    height, width, channels = image.shape
    strengths = np.full((len(steps), height, width), _ABSENT, np.uint16)
    for step in range(len(steps)):
        dy, dx = steps[step, 0], steps[step, 1]
        for y in range(-dy, height):
            for x in range(max(0, -dx), min(width, width - dx)):
                if valid[y, x] and valid[y + dy, x + dx]:
                    total = np.float32(0)
                    for c in range(channels):
                        total += (image[y, x, c] - image[y + dy, x + dx, c]) ** 2
                    strengths[step, y, x] = min(np.sqrt(total) * gain + 0.5, _ABSENT - 1)
    return strengths


@compiled()
def _sort_edges(strengths: Array) -> tuple[Array, Array]:
    """Edges as 4 × pixel + step, weakest first, and where each strength starts among them.

    Ties are ordered block by block, so that the size cap cuts flat areas into blocks and not into rows.
    """
    steps, height, width = strengths.shape
    starts = np.zeros(_ABSENT + 2, np.int64)
    for strength in strengths.ravel():
        starts[strength + 1] += 1
    for level in range(_ABSENT + 1):
        starts[level + 1] += starts[level]
    cursor = starts.copy()
    edges = np.empty(strengths.size, np.int32)
    for top in range(0, height, _BLOCK):
        for left in range(0, width, _BLOCK):
            for y in range(top, min(top + _BLOCK, height)):
                for x in range(left, min(left + _BLOCK, width)):
                    for step in range(steps):
                        strength = strengths[step, y, x]
                        edges[cursor[strength]] = 4 * (y * width + x) + step
                        cursor[strength] += 1
    return edges, starts


@compiled(inline="always")
def _root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@compiled(inline="always")
def _unite(parents: Array, sizes: Array, a: int, b: int) -> int:
    if sizes[a] < sizes[b]:
        a, b = b, a
    parents[b] = a
    sizes[a] += sizes[b]
    return a


@compiled()
def _join(
    edges: Array, starts: Array, offsets: Array, pixels: int, scale: float, min_size: int, max_size: int
) -> Array:
    parents = np.arange(pixels, dtype=np.int32)
    sizes = np.ones(pixels, np.int32)
    tolerances = np.full(pixels, scale, np.float32)
    pending = 0  # Edges beside a region that is still too small are moved to the front of `edges`.
    for strength in range(_ABSENT):
        for index in range(starts[strength], starts[strength + 1]):
            edge = edges[index]
            a, b = _root(parents, edge >> 2), _root(parents, (edge >> 2) + offsets[edge & 3])
            if a == b:
                continue
            size = sizes[a] + sizes[b]
            if strength < min(tolerances[a], tolerances[b]) and size <= max_size:
                tolerances[_unite(parents, sizes, a, b)] = strength + scale / size
            elif min(sizes[a], sizes[b]) < min_size:
                edges[pending] = edge
                pending += 1
    for cap in (max_size, pixels):
        waiting, pending = pending, 0
        for index in range(waiting):
            edge = edges[index]
            a, b = _root(parents, edge >> 2), _root(parents, (edge >> 2) + offsets[edge & 3])
            if a == b or min(sizes[a], sizes[b]) >= min_size:
                continue
            if sizes[a] + sizes[b] <= cap:
                _unite(parents, sizes, a, b)
            else:
                edges[pending] = edge
                pending += 1
    return parents


@compiled()
def _number(parents: Array, valid: Array) -> Array:
    regions = np.full(len(parents), -1, np.int32)
    count = 0
    for pixel in range(len(parents)):
        if valid[pixel]:
            root = _root(parents, pixel)
            if regions[root] < 0:
                regions[root] = count
                count += 1
            regions[pixel] = regions[root]
    return regions
