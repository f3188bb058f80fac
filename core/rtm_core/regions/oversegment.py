"""How fine an image's regions are."""

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.regions.felzenszwalb import felzenszwalb

_RESOLUTION = 1 / 64
_LARGEST = 8
"""The size cap, in smallest regions."""


def regions_by_size(planes: Array, valid: Array, size: int) -> Array:
    """Regions of at least `size` pixels, and about three times that on average."""
    return felzenszwalb(planes, _contrast(planes), size, _LARGEST * size, valid, resolution=_RESOLUTION)


def regions_by_count(planes: Array, valid: Array, count: int) -> Array:
    """About `count` regions, none over four times the mean size."""
    mean_size = max(int(valid.sum()) / count, 1)
    size, scale, cap = mean_size / 3.5, _contrast(planes) * mean_size**0.5, int(4 * mean_size)
    for _ in range(4):
        regions = felzenszwalb(planes, scale, max(1, round(size)), cap, valid, resolution=_RESOLUTION)
        excess = (regions.max() + 1) / count
        if 0.85 <= excess <= 1.15:
            break
        size, scale = size * excess, scale * excess
    return regions


def _contrast(planes: Array) -> float:
    """The mean step between neighbours, so that a faint image is cut as a bold one would be."""
    rows = np.ascontiguousarray(planes[::8]).reshape(-1, planes.shape[2])
    return float(cv2.absdiff(rows, np.roll(rows, 1, 0)).mean()) * planes.shape[2] ** 0.5 + _RESOLUTION
