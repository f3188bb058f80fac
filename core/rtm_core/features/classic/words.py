"""Counting visual words in regions, as rows of (region, word, count)."""

from collections.abc import Sequence

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.features.classic.descriptors import STEP

_PIXELS_PER_POINT = 60


def grid_words(regions: Array, grids: Sequence[Array]) -> Array:
    """Count each word of the grids (h, w) in the region under its patch's centre."""
    owners = [regions[np.ix_(*map(_centres, grid.shape, regions.shape))].ravel() for grid in grids]
    return word_rows(np.concatenate(owners), np.concatenate([grid.ravel() for grid in grids]))


def salient_words(regions: Array, pyramid: Sequence[Array], grids: Sequence[Array]) -> Array:
    """Count the words at the Shi–Tomasi corners of each level of a pyramid."""
    found = []
    for plane, grid in zip(pyramid, grids, strict=True):
        corners = cv2.goodFeaturesToTrack(plane, plane.size // _PIXELS_PER_POINT + 1, 0.002, STEP)
        columns, rows = np.zeros((2, 0), int) if corners is None else corners.reshape(-1, 2).T.astype(int)
        owners = regions[rows * len(regions) // len(plane), columns * regions.shape[1] // plane.shape[1]]
        found.append((owners, grid[rows // STEP, columns // STEP]))
    return word_rows(*np.hstack(found))


def histogram_rows(histograms: Array) -> Array:
    """The rows of a table of counts (R, V)."""
    return np.column_stack([*np.nonzero(histograms), histograms[histograms > 0]]).astype(np.int32)


def word_rows(owners: Array, words: Array) -> Array:
    """Tally words by the region that owns each; −1 owns nothing."""
    codes, counts = np.unique((owners.astype(np.int64) << 16 | words)[owners >= 0], return_counts=True)
    return np.column_stack([codes >> 16, codes & 0xFFFF, counts]).astype(np.int32)


def _centres(cells: int, pixels: int) -> Array:
    return (2 * np.arange(cells) + 1) * pixels // (2 * cells)
