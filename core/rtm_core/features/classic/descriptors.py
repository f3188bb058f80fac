"""Local descriptors on a dense grid: SIFT, robust hue histograms and colour moments.

Each function gives one descriptor for every `STEP` × `STEP` pixels, of a patch centred there.
"""

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.compiled import compiled
from rtm_core.features.channels import each_channel

STEP = 4
_HUES = 36
_FLAT = 15.0
"""The gradient in a patch, per pixel of bin side, that is mere noise: fainter ones get short descriptors."""
_GREY = 0.02
"""Likewise for the mean saturation."""
_LAB_WEIGHTS = np.array([0.4, 1.2, 1.2, 1, 2, 2, 1, 2, 2], np.float32)
"""Lightness varies more than colour does, and much of that is the lighting."""


def grid_shape(shape: tuple[int, ...], step: int = STEP) -> tuple[int, int]:
    return -(-shape[0] // step), -(-shape[1] // step)


def dense_sift(lightness: Array, side: int = STEP) -> Array:
    """(h, w, 128) square roots of upright SIFT, for a plane in 0..100, with bins of `side` pixels."""
    dx, dy = (cv2.Sobel(lightness, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
    cells = np.pad(_angle_cells(*cv2.cartToPolar(dx, dy), 8, side), ((1, 1), (1, 1), (0, 0)), "edge")
    return _sift_windows(cells, STEP // side, _FLAT * side)


def dense_hue(rgb: Array) -> Array:
    """(h, w, 36) square roots of hue histograms in which each pixel counts by its saturation."""
    opponents = cv2.transform(rgb, np.array([[1, 1, -2] / np.sqrt(6), [1, -1, 0] / np.sqrt(2)]))
    yellowness, redness = cv2.split(opponents)
    cells = _angle_cells(*cv2.cartToPolar(yellowness, redness), _HUES, STEP)
    sums = np.maximum(cv2.blur(cells, (4, 4))[1:, 1:], 0)
    return np.sqrt(sums / (sums.sum(2, keepdims=True) + np.float32(_GREY * STEP**2)))


def dense_moments(planes: Array, is_lab: bool) -> Array:
    """(h, w, 3 C) each plane's mean, its spread, and how the mean differs from that of the patch."""
    size = grid_shape(planes.shape)[::-1]
    means, squares = (
        np.dstack(
            [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in np.moveaxis(powers, 2, 0)]
        )
        for powers in (planes, planes * planes)
    )
    around, squares = (each_channel(cv2.blur, sums, (3, 3)) for sums in (means, squares))
    spreads = np.sqrt(np.maximum(squares - around * around, 0))
    moments = np.dstack([_compressed(means, 10), _compressed(spreads, 2), _compressed(means - around, 4) / 2])
    return moments * _LAB_WEIGHTS if is_lab else moments


def _compressed(values: Array, knee: float) -> Array:
    """Linear up to about `knee`, and like a square root beyond."""
    return values / np.sqrt(np.abs(values) + np.float32(knee))


@compiled(fastmath=True)
def _angle_cells(weights: Array, angles: Array, bins: int, side: int) -> Array:
    """Histograms (h + 1, w + 1, bins) at every `side` pixels, interpolated in place and in angle."""
    height, width = angles.shape
    cells = np.zeros((-(-height // side) + 1, -(-width // side) + 1, bins), np.float32)
    line = np.zeros(cells.shape[1:], np.float32)
    places = (np.arange(width) + 0.5) / side
    for y in range(height):
        line[:] = 0
        for x in range(width):
            turn = angles[y, x] * (bins / (2 * np.pi))
            low = min(max(int(turn), 0), bins - 1)
            high = low + 1 if low + 1 < bins else 0
            upper = weights[y, x] * min(turn - low, 1.0)
            lower, across, column = weights[y, x] - upper, places[x] - int(places[x]), int(places[x])
            line[column, low] += lower * (1 - across)
            line[column, high] += upper * (1 - across)
            line[column + 1, low] += lower * across
            line[column + 1, high] += upper * across
        down, flat = np.float32((y % side + 0.5) / side), line.ravel()
        above, below = cells[y // side].ravel(), cells[y // side + 1].ravel()
        for index in range(len(flat)):
            above[index] += flat[index] - down * flat[index]
            below[index] += down * flat[index]
    return cells


@compiled(fastmath=True)
def _sift_windows(cells: Array, stride: int, flat: float) -> Array:
    """Join and normalise 4 × 4 blocks of orientation histograms, `stride` cells apart."""
    rows, columns = (cells.shape[0] - 4) // stride + 1, (cells.shape[1] - 4) // stride + 1
    roots, totals = np.sqrt(np.abs(cells)).reshape(len(cells), -1), cells.sum(2)
    windows = np.empty((rows, columns, 128), np.float32)
    for row in range(rows):
        for column in range(columns):
            top, left = row * stride, column * stride
            scale = np.float32(1 / np.sqrt(totals[top : top + 4, left : left + 4].sum() + flat))
            for band in range(4):
                for index in range(32):
                    windows[row, column, 32 * band + index] = scale * roots[top + band, 8 * left + index]
    return windows
