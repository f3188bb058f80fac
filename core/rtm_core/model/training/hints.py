"""Weak evidence: what a model believed, which holds until the user labels something like it otherwise.

Likeness to a label is judged beside the likeness of the hints to one another, so it needs no fixed scale.
"""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.numerics import gaussian

_NEAR = 0.4
"""How far, from its nearest fellows towards all of them, a rival must be for a hint to keep its weight."""
_SAME = 0.28
"""A hint is the same thing as its rivals within this share of its squared distance from other kinds."""
_UNRELATED = 1.4
"""The usual squared distance of two regions of a collection, which serves where there is only one kind."""
_ALIKE = 0.7
"""A hint keeps its weight until a rival is this much as like it as its kind is."""
_RIVALS, _FELLOWS = 3, 5


def unless_near(hints: Array, rivals: Array, opposed: Array) -> Array:
    """(H,) the share of its weight that each hint keeps: none if rivals are as near as its nearest fellows.

    `hints` (H, F) and `rivals` (L, F) are scaled points, and `opposed` (H, L) says which contradict.
    """
    if not opposed.any():
        return np.ones(len(hints), np.float32)
    likeness = _among(hints)
    usual = likeness.sum(1) / max(len(hints) - 1, 1)
    nearest = _mean_of_largest(likeness, _FELLOWS, len(hints) - 1)
    return _kept(hints, rivals, opposed, nearest - _NEAR * (nearest - usual), nearest)


def unless_same(hints: Array, kinds: Array, rivals: Array, opposed: Array) -> Array:
    """As `unless_near`, but a hint yields if it is far more like its rivals than like the other `kinds` (H,).

    So a stroke takes the whole of an area that has one look. `opposed` may weigh the rivals.
    """
    if not opposed.any():
        return np.ones(len(hints), np.float32)
    contrast = _mean_distance(hints, hints, kinds[:, None] != kinds, _UNRELATED)
    return np.clip(3 * (_mean_distance(hints, rivals, opposed, np.inf) / (_SAME * contrast + 1e-9) - 1), 0, 1)


def _mean_distance(these: Array, those: Array, weights: Array, otherwise: float) -> Array:
    """Each row's weighted mean squared distance, or `otherwise` if it has no weights."""
    totals = weights.sum(1)
    means = -(np.log(gaussian(these, those)) * weights).sum(1) / np.maximum(totals, 1e-9)
    return np.where(totals > 0, means, otherwise)


def unless_alike(hints: Array, kinds: Array, rivals: Array, opposed: Array, reach: float = 1) -> Array:
    """As `unless_near`, but a rival takes all that is as like it as the hints of one of `kinds` (H,) are.

    So a label takes its whole part of a mixed kind. A higher `reach` takes more.
    """
    if not opposed.any():
        return np.ones(len(hints), np.float32)
    usual = np.zeros(len(hints), np.float32)
    for kind in np.unique(kinds):
        own = np.flatnonzero(kinds == kind)
        usual[own] = _among(hints[own]).sum(1) / max(len(own) - 1, 1) / reach
    return _kept(hints, rivals, opposed, _ALIKE * usual, usual)


def _kept(hints: Array, rivals: Array, opposed: Array, safe: Array, lost: Array) -> Array:
    """From 1 where the likeness of the nearest rivals is `safe` (H,), to 0 where it is `lost`."""
    challenge = _mean_of_largest(gaussian(hints, rivals) * opposed, _RIVALS, opposed.sum(1))
    return np.clip((lost - challenge + 1e-9) / (np.maximum(lost - safe, 0) + 1e-9), 0, 1)


def _among(points: Array) -> Array:
    likeness = gaussian(points, points)
    np.fill_diagonal(likeness, 0)
    return likeness


def _mean_of_largest(values: Array, count: int, available: Array | int) -> Array:
    """Of each row's `count` largest values, or of as many as are `available` in it. It spoils `values`."""
    total, rows = np.zeros(len(values), np.float32), np.arange(len(values))
    for _ in range(count):
        largest = values.argmax(1)
        total += values[rows, largest]
        values[rows, largest] = 0
    return total / np.clip(available, 1, count)
