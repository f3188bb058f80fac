"""Which region to ask about: uncertainty herding (Bae and others, 2024).

An answer teaches the model about the regions that look like the one asked about. So the best question is
like many doubtful regions that are not yet like anything labelled. Doubt alone would not do: after a few
labels the model is sure even of things that it has never seen.
"""

from functools import cached_property

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.space import Space
from rtm_core.numerics import gaussian, softmax

_DOUBT = 0.3
"""A candidate whose best class leads by this much probability counts for 1/e."""


class Candidates:
    """C regions that stand for the collection."""

    def __init__(self, regions: Batch, space: Space) -> None:
        self.regions, self._scales = regions, space.scales() * np.float32(2**0.5)
        self._points = regions.points * self._scales

    @cached_property
    def _likeness(self) -> Array:
        return gaussian(self._points, self._points)

    def covered_by(self, points: Array) -> Array:
        """(C,) each candidate's likeness to the nearest of some points of the space."""
        return gaussian(self._points, points * self._scales).max(1, initial=0)

    def worth(self, covered: Array, scores: Array | None) -> Array:
        """(C,) what asking about each would teach, given `covered_by` all labels, and class scores (C, G).

        Candidates of a rare class count for more, since every class counts alike in the end.
        """
        doubt = np.ones(len(covered), np.float32)
        if scores is not None and scores.shape[1] > 1:
            ranked, winners = np.sort(softmax(scores / 2), axis=1), scores.argmax(1)
            shares = np.bincount(winners)[winners] / len(winners)
            doubt = np.exp((ranked[:, -2] - ranked[:, -1]) / _DOUBT) / (shares + 0.01) ** 0.5
        return np.maximum(self._likeness - covered, 0) @ doubt.astype(np.float32)
