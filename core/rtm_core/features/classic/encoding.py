"""Neighbourhoods of descriptors as vectors of residuals (VLAD), a simple kind of Fisher vector."""

from collections.abc import Sequence

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.compiled import compiled
from rtm_core.features.classic.codebooks import quantise
from rtm_core.features.classic.descriptors import grid_shape

CELL = 8
"""The side, in pixels, of the finest field's cells."""
_BLUR = np.array([1, 4, 6, 4, 1], np.float32)


def residual_field(grids: Sequence[Array], centres: Array, shape: tuple[int, ...]) -> Array:
    """(h, w, K (d + 1)) for an image of `shape`: in each cell and for each of K centres, how many of the
    descriptors are nearest to it, and the sum of their differences from it. Each grid weighs the same.
    """
    field = np.zeros((*grid_shape(shape, CELL), len(centres), centres.shape[1] + 1), np.float32)
    for grid in grids:
        _add_residuals(field, grid, quantise(grid, centres), centres)
    return field.reshape(*field.shape[:2], -1)


def resampled(field: Array, shape: tuple[int, int], blur: float = 0) -> Array:
    """The means of a field (h, w, d) over a coarser grid, blurred by a Gaussian of `blur` of its cells."""
    down, across = (_averager(have, want, blur) for have, want in zip(field.shape, shape, strict=False))
    return across @ (down @ field.reshape(len(field), -1)).reshape(shape[0], *field.shape[1:])


def blurred(field: Array) -> Array:
    """A field (h, w, d) with each cell joined by those up to two away."""
    down = _blur_across(field.reshape(1, len(field), -1))
    return _blur_across(down.reshape(field.shape))


def _averager(have: int, want: int, blur: float) -> Array:
    shares = cv2.resize(np.eye(have, dtype=np.float32), (have, want), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(shares, (1, 0), 0, sigmaY=blur, borderType=cv2.BORDER_REFLECT) if blur else shares


@compiled(fastmath=True)
def _blur_across(field: Array) -> Array:
    sums = np.zeros_like(field)
    for row in range(field.shape[0]):
        for column in range(field.shape[1]):
            out = sums[row, column]
            for other in range(max(column - 2, 0), min(column + 3, field.shape[1])):
                weight, cell = _BLUR[other - column + 2], field[row, other]
                for index in range(len(cell)):
                    out[index] += weight * cell[index]
    return sums


@compiled(fastmath=True)
def signed_roots(field: Array) -> Array:
    """Each cell's signed square roots, at unit length. Roots keep one texture from drowning the rest."""
    for row in range(field.shape[0]):
        for column in range(field.shape[1]):
            cell, total = field[row, column], np.float32(1e-12)
            for index in range(len(cell)):
                total += abs(cell[index])
            scale = np.float32(1) / total
            for index in range(len(cell)):
                cell[index] = np.copysign(np.sqrt(abs(cell[index]) * scale), cell[index])
    return field


@compiled(fastmath=True)
def _add_residuals(field: Array, grid: Array, words: Array, centres: Array) -> None:
    height, width = field.shape[:2]
    rows, columns, depth = grid.shape
    tall, wide = max(height, rows), max(width, columns)
    weight = np.float32(height * width / (tall * wide))
    for y in range(tall):
        for x in range(wide):
            row, column = y * rows // tall, x * columns // wide
            word = words[row, column]
            sums = field[y * height // tall, x * width // wide, word]
            for index in range(depth):
                sums[index] += weight * (grid[row, column, index] - centres[word, index])
            sums[depth] += weight * np.float32(3)
