"""Local descriptors on a dense grid: SIFT, robust hue histograms and colour moments.

Each function gives one descriptor for every `STEP` × `STEP` pixels, of a patch four times as wide.
"""

import cv2
import numpy as np
from numba import njit

from rtm_core.arrays import Array

STEP = 4
_HUES = 36
_FLAT = 60.0
"""Gradient, summed over a patch, that is mere noise: fainter patches get short descriptors."""
_GREY = 0.02
"""Likewise for the mean saturation."""


def grid_shape(shape: tuple[int, ...], step: int = STEP) -> tuple[int, int]:
    return -(-shape[0] // step), -(-shape[1] // step)


def dense_sift(lightness: Array) -> Array:
    """(h, w, 128) upright SIFT of a plane on Lab's scale, as square roots, so that distance is Hellinger's."""
    dx, dy = (cv2.Sobel(lightness, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
    return _sift_windows(np.pad(_angle_cells(*cv2.cartToPolar(dx, dy), 8), ((1, 1), (1, 1), (0, 0)), "edge"))


def dense_hue(rgb: Array) -> Array:
    """(h, w, 36) square roots of hue histograms in which each pixel counts by its saturation."""
    opponents = cv2.transform(rgb, np.array([[1, 1, -2] / np.sqrt(6), [1, -1, 0] / np.sqrt(2)]))
    cells = _angle_cells(*cv2.cartToPolar(*cv2.split(opponents)), _HUES)
    sums = np.maximum(cv2.blur(cells, (4, 4))[1:, 1:], 0)
    return np.sqrt(sums / (sums.sum(2, keepdims=True) + np.float32(_GREY * STEP**2)))


def dense_moments(planes: Array) -> Array:
    """(h, w, 3 C) each plane's mean, its spread, and how the mean differs from that of the patch."""
    size = grid_shape(planes.shape)[::-1]
    means, squares = (
        np.dstack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in cv2.split(powers)])
        for powers in (planes, planes * planes)
    )
    around, squares = cv2.blur(means, (3, 3)), cv2.blur(squares, (3, 3))
    spreads = np.sqrt(np.maximum(squares - around * around, 0))
    return np.dstack([_compressed(means, 10), _compressed(spreads, 2), _compressed(means - around, 4) / 2])


def _compressed(values: Array, knee: float) -> Array:
    """Linear up to about `knee`, and like a square root beyond."""
    return values / np.sqrt(np.abs(values) + np.float32(knee))


@njit(cache=True, nogil=True, fastmath=True)
def _angle_cells(weights: Array, angles: Array, bins: int) -> Array:
    """Histograms (h + 1, w + 1, bins) at the grid's corners, interpolated in place and in angle."""
    height, width = angles.shape
    cells = np.zeros((-(-height // STEP) + 1, -(-width // STEP) + 1, bins), np.float32)
    line = np.zeros(cells.shape[1:], np.float32)
    for y in range(height):
        line[:] = 0
        for x in range(width):
            turn = angles[y, x] * (bins / (2 * np.pi))
            low = min(max(int(turn), 0), bins - 1)
            high = low + 1 if low + 1 < bins else 0
            upper = weights[y, x] * min(turn - low, 1.0)
            lower, across, column = weights[y, x] - upper, (x % STEP + 0.5) / STEP, x // STEP
            line[column, low] += lower * (1 - across)
            line[column, high] += upper * (1 - across)
            line[column + 1, low] += lower * across
            line[column + 1, high] += upper * across
        down, flat = np.float32((y % STEP + 0.5) / STEP), line.ravel()
        above, below = cells[y // STEP].ravel(), cells[y // STEP + 1].ravel()
        for index in range(len(flat)):
            above[index] += flat[index] - down * flat[index]
            below[index] += down * flat[index]
    return cells


@njit(cache=True, nogil=True, fastmath=True)
def _sift_windows(cells: Array) -> Array:
    """Join each 4 × 4 block of orientation histograms, and normalise it."""
    rows, columns = cells.shape[0] - 3, cells.shape[1] - 3
    roots, totals = np.sqrt(np.abs(cells)).reshape(len(cells), -1), cells.sum(2)
    windows = np.empty((rows, columns, 128), np.float32)
    for row in range(rows):
        for column in range(columns):
            scale = np.float32(1 / np.sqrt(totals[row : row + 4, column : column + 4].sum() + _FLAT))
            for band in range(4):
                for index in range(32):
                    windows[row, column, 32 * band + index] = scale * roots[row + band, 8 * column + index]
    return windows
