"""How far to trust each painted region, from the shape of its stroke and from the other strokes."""

import numpy as np
from scipy.sparse import coo_array

from rtm_core.arrays import Array
from rtm_core.model.batch import renumber
from rtm_core.model.corpus import Votes
from rtm_core.numerics import gaussian, positive_inverse, spread
from rtm_core.regions.table import RegionTable

_STROKE_WEIGHT = 10
"""The most that one stroke weighs, in regions, so that a filled blob does not outvote all the strokes."""
_WELL_COVERED = 0.75
"""The quantile of a stroke's painted pixels per region that earns the full weight."""
_ENDS = 0.5
"""The share of a stroke that is checked against the cores. More forgives longer overshoots."""
_LANDMARKS = 200
_OBJECTION = 0.2
"""A label counts for nothing when the cores' fit, with targets of 0 and 1, prefers another by this much."""


def stroke_trust(table: RegionTable, votes: Votes) -> tuple[Array, Array]:
    """For each vote, its weight from 0 to 1, and whether it lies in the core of its stroke.

    A region that the brush only grazed weighs less than the stroke's usual one, however thin the stroke.
    The core is the part with most of the stroke around it: a hand aims the middle, and lets the ends run on.
    """
    weights, core = np.ones(len(votes.regions), np.float32), np.ones(len(votes.regions), bool)
    for stroke in _strokes(table, votes):
        pixels, centres = votes.pixels[stroke], table.centres[votes.regions[stroke]]
        shares = np.minimum(pixels / _quantile(pixels, _WELL_COVERED), 1)
        weights[stroke] = shares * min(_STROKE_WEIGHT / shares.sum(), 1)
        places = (centres - centres.mean(0)) / (centres.var(0).sum() ** 0.5 + 1e-6)
        landmarks = spread(len(stroke), _LANDMARKS)
        around = gaussian(places, places[landmarks]) @ pixels[landmarks]
        core[stroke] = around >= _quantile(around, _ENDS)
    return weights, core


def agreement(sure: Array, classes: Array, doubtful: Array, said: Array) -> Array:
    """(D,) from 1 where a fit to the sure labels has nothing against a doubtful one, to 0 where it objects.

    `sure` (S, F) and `doubtful` (D, F) are scaled points, labelled with `classes` and `said`. The fit is a
    kernel ridge regression without a bias, so it has no opinion of what is unlike every sure label.
    """
    ids = np.union1d(classes, said)
    inverse = positive_inverse(gaussian(sure, sure) + np.eye(len(sure), dtype=np.float32))
    scores = gaussian(doubtful, sure) @ (inverse @ (classes[:, None] == ids).astype(np.float32))
    behind = scores.max(1) - scores[np.arange(len(said)), np.searchsorted(ids, said)]
    return np.maximum(1 - behind / _OBJECTION, 0)


def _quantile(values: Array, share: float) -> float:
    return np.sort(values)[int(share * len(values))]


def _strokes(table: RegionTable, votes: Votes) -> list[Array]:
    """The votes of each connected run of regions painted with one class."""
    from scipy.sparse.csgraph import connected_components

    strokes = []
    for painted_class in votes.present:
        own = np.flatnonzero(votes.classes == painted_class)
        pairs = renumber(table.pairs, votes.regions[own], len(table))[0]
        parts = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(own),) * 2), False)[1]
        strokes += np.split(own[np.argsort(parts, kind="stable")], np.cumsum(np.bincount(parts))[:-1])
    return strokes
