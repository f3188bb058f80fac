"""Sums over the voxels of each object. They add up across blocks, and when objects merge."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.compiled import compiled


@compiled()
def moments(ids: Array, count: int, origin: Array) -> Array:
    """(count + 1, 4, 4): for each id, the sum of the outer product of (1, z, y, x) with itself."""
    sums = np.zeros((count + 1, 4, 4))
    for plane in range(ids.shape[0]):
        for row in range(ids.shape[1]):
            line, start = ids[plane, row], 0
            for end in range(1, len(line) + 1):
                if end < len(line) and line[end] == line[start]:
                    continue
                if line[start]:
                    length, own = end - start, sums[line[start]]
                    z, y = float(origin[0] + plane), float(origin[1] + row)
                    middle = (1.0, z, y, origin[2] + (start + end - 1) / 2)
                    for i in range(4):
                        for j in range(4):
                            own[i, j] += length * middle[i] * middle[j]
                    own[3, 3] += length * (length**2 - 1) / 12
                start = end
    return sums


def covariances(sums: Array) -> Array:
    """(N, 3, 3) of the voxels' positions, from their `moments`."""
    means = sums / np.maximum(sums[:, :1, :1], 1)
    return means[:, 1:, 1:] - means[:, 1:, :1] * means[:, :1, 1:]


def misfit(sums: Array, ndim: int) -> Array:
    """By how many voxels each object's ellipse or ellipsoid of equal moments is larger than the object.

    No shape is more compact for its moments than an ellipse, however long, so only an ellipse gives 0.
    """
    spread = (covariances(sums) + np.eye(3) / 12)[:, -ndim:, -ndim:]
    return ball(np.sqrt(ndim + 2), ndim) * np.sqrt(np.abs(np.linalg.det(spread))) - sums[:, 0, 0]


def ball(radius: float, ndim: int) -> float:
    """The area of a disc, or the volume of a ball."""
    return np.pi * radius**ndim * (1 if ndim == 2 else 4 / 3)


def weighted_median(values: Array, weights: Array) -> float:
    """0 if there are no values."""
    if not len(values):
        return 0.0
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return float(values[order][np.searchsorted(below, below[-1] / 2)])


def gathered(values: Array, groups: Array, count: int) -> Array:
    """(count, ...) sums of the values (N, ...) of each group."""
    sums = np.zeros((count, *values.shape[1:]), values.dtype)
    np.add.at(sums, groups, values)
    return sums
