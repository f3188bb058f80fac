"""Averaging features over regions."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.compiled import compiled


@compiled(fastmath=True)
def region_means(regions: Array, count: int, values: Array) -> Array:
    """The mean (R, C) of per-pixel values (H, W, C) in each region."""
    sums = np.zeros((count, values.shape[2]), np.float32)
    sizes = np.zeros(count, np.float32)
    for y in range(regions.shape[0]):
        for x in range(regions.shape[1]):
            region = regions[y, x]
            if region >= 0:
                sizes[region] += 1
                for c in range(values.shape[2]):
                    sums[region, c] += values[y, x, c]
    for region in range(count):
        for c in range(values.shape[2]):
            sums[region, c] /= sizes[region]
    return sums


@compiled(fastmath=True)
def grid_means(regions: Array, count: int, grid: Array) -> Array:
    """The mean (R, C) in each region of a coarse grid (h, w, C), as if enlarged bilinearly to the image.

    A region's pixels between the same four cells are added at once.
    """
    height, width = regions.shape
    rows, columns, channels = grid.shape
    sums = np.zeros((count, channels), np.float32)
    sizes = np.zeros(count, np.float32)
    corners = np.zeros((count, 4), np.float32)
    touched = np.empty(count, np.int32)
    row_starts, row_shares = _spans(height, rows)
    column_starts, column_shares = _spans(width, columns)
    for row in range(rows):
        for column in range(columns):
            found = 0
            for y in range(row_starts[row], row_starts[row + 1]):
                for x in range(column_starts[column], column_starts[column + 1]):
                    region = regions[y, x]
                    if region < 0:
                        continue
                    if corners[region, 0] == 0:
                        touched[found] = region
                        found += 1
                    corners[region, 0] += 1
                    corners[region, 1] += row_shares[y]
                    corners[region, 2] += column_shares[x]
                    corners[region, 3] += row_shares[y] * column_shares[x]
            below, right = min(row + 1, rows - 1), min(column + 1, columns - 1)
            for region in touched[:found]:
                pixels, down, across = corners[region, 0], corners[region, 1], corners[region, 2]
                both = corners[region, 3]
                for c in range(channels):
                    sums[region, c] += (
                        (pixels - down - across + both) * grid[row, column, c]
                        + (across - both) * grid[row, right, c]
                        + (down - both) * grid[below, column, c]
                        + both * grid[below, right, c]
                    )
                sizes[region] += pixels
                corners[region] = 0
    for region in range(count):
        for c in range(channels):
            sums[region, c] /= sizes[region]
    return sums


@compiled()
def _spans(pixels: int, cells: int) -> tuple[Array, Array]:
    """The first pixel past each cell's centre, and how far each pixel lies towards the next centre."""
    starts = np.full(cells + 1, pixels, np.int64)
    shares = np.empty(pixels, np.float32)
    for pixel in range(pixels - 1, -1, -1):
        position = min(max((pixel + 0.5) * cells / pixels - 0.5, 0.0), cells - 1.0)
        shares[pixel] = position - int(position)
        starts[int(position)] = pixel
    for cell in range(cells - 1, -1, -1):
        starts[cell] = min(starts[cell], starts[cell + 1])
    return starts, shares
