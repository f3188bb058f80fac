"""Where in an image each topic tends to be."""

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.numerics import one_hot

_GRID = 12
_BLUR = 1.2
_FLAT = 0.15
"""The share of a uniform distribution mixed in."""


def fit_location(centres: Array, masses: Array) -> Array:
    """(grid, grid, K) log p(place | topic) − log p(place), from region centres and their masses (N, K)."""
    rows, columns = _cells(centres, _GRID)
    counts = (one_hot(rows * _GRID + columns, _GRID**2).T @ masses).reshape(_GRID, _GRID, -1)
    blur = cv2.GaussianBlur(np.eye(_GRID, dtype=np.float32), (1, 7), _BLUR, borderType=cv2.BORDER_REFLECT)
    counts = np.einsum("ay,bx,yxk->abk", blur, blur, counts, optimize=True) + 1e-9
    overall = counts.sum(2, keepdims=True) / counts.sum()
    return np.log(_FLAT + (1 - _FLAT) * counts / counts.sum((0, 1)) / overall).astype(np.float32)


def location_term(prior: Array, centres: Array) -> Array:
    return prior[_cells(centres, len(prior))]


def _cells(centres: Array, side: int) -> tuple[Array, Array]:
    cells = np.minimum(centres * side, side - 1).astype(np.int64)
    return cells[:, 0], cells[:, 1]
