"""Planes of a volume supporting one another, so that masks do not flicker along Z."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from rtm_core.arrays import Array
from rtm_core.model.topic_model import Inference, Regions
from rtm_core.regions.pooling import region_means

_FLOOR = 1e-6


class Neighbour(NamedTuple):
    """The same window of an adjacent plane."""

    prepared: Regions
    probabilities: Array
    """(R, K), from that plane alone."""
    weight: float
    """Beside 1 for a region's own opinion."""


def supported(own: Regions, inference: Inference, neighbours: Sequence[Neighbour]) -> Inference:
    """Each region's φ averaged with that of the regions above and below it.

    One that looks different has little say, so a thing does not grow past its top or its bottom.
    """
    if not len(before := inference.probabilities):
        return inference
    colours, total = region_means(own.regions, len(before), own.guide), before.copy()
    for prepared, probabilities, weight in neighbours:
        both = (own.regions >= 0) & (prepared.regions >= 0)
        pairs = own.regions[both], prepared.regions[both]
        overlaps = coo_array((np.ones(len(pairs[0]), np.float32), pairs), (len(before), len(probabilities)))
        overlaps = overlaps.tocsr().tocoo()
        others = region_means(prepared.regions, len(probabilities), prepared.guide)
        steps = np.square(colours[overlaps.row] - others[overlaps.col]).sum(1)
        sizes = np.bincount(overlaps.row, overlaps.data, len(before))
        overlaps.data *= np.exp(-steps / (colours.var(0).sum() + 1)) / sizes[overlaps.row]
        total += np.float32(weight) * (overlaps @ probabilities)
    after = total / total.sum(1, keepdims=True)
    context = inference.terms["context"] + np.log((after + _FLOOR) / (before + _FLOOR))
    return replace(inference, probabilities=after, terms=inference.terms | {"context": context})
