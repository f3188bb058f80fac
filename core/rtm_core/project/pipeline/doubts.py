"""Telling when an image is too far from what the model has seen for its mask to be trusted."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from rtm_core.numerics import spread, spread_over
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.regions.table import RegionTable

if TYPE_CHECKING:
    from rtm_core.model.factors.klr import Klr
    from rtm_core.model.topic_model import TopicModel

SAMPLED_TILES = 4
SAMPLED_REGIONS = 256
"""Of each tile. Enough to tell most from few, at a small part of the cost of inference."""


def doubt(segmenter: Segmenter, name: str) -> str | None:
    """Why an image's mask may be wrong, as a sentence that names it; None for an ordinary image."""
    files = segmenter.documents.files
    if files.source(name).clipped:
        return f"{name} is mostly darker or brighter than the model can read, so its mask may be wrong."
    if (wanted := files.wanted_factor(name)) > 1.1 * files.factor(name):
        return f"{name} has pixels {wanted:,.0f} times as wide as the model's, so its mask may be wrong."
    tables = map(segmenter.table, spread_over(files.tiles(name), SAMPLED_TILES))
    strange, total = np.sum([unfamiliar_pixels(segmenter.model, table) for table in tables], axis=0)
    if 2 * strange > total:
        return f"{name} is mostly unlike what the model learned from, so its mask may be wrong."
    return None


def unfamiliar_pixels(model: "TopicModel", table: RegionTable) -> tuple[int, int]:
    """Of a sample of the regions, the pixels of those like no training region, and the pixels of all.

    A region is unfamiliar if it is less like its nearest reference point than two reference points picked
    at random are like each other. Models that count words keep no reference points, and find none.
    """
    from rtm_core.model.factors.klr import Klr

    appearance = model.parameters.appearance
    if not isinstance(appearance, Klr) or not len(table):
        return 0, 0
    batch = model.parameters.space.embed(table, spread(len(table), SAMPLED_REGIONS))
    likeness = appearance.kernel(batch, appearance.references).max(1)
    return int(batch.sizes[likeness < _chance_likeness(appearance)].sum()), int(batch.sizes.sum())


@lru_cache(maxsize=2)
def _chance_likeness(appearance: "Klr") -> float:
    references = appearance.references
    some = references.loose(spread(len(references), SAMPLED_REGIONS))
    return float(np.median(appearance.kernel(some, references)))
