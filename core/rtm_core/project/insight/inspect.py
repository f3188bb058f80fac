"""Why one region got its topic."""

from dataclasses import dataclass, replace

import numpy as np

from rtm_core.images.window import Window
from rtm_core.model.topic_model import TERMS
from rtm_core.project.insight.places import Place, Region
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import LegendItem, legend_items

CANDIDATES = 4


@dataclass(frozen=True)
class Candidate:
    """One of a region's likeliest topics."""

    topic: LegendItem
    probability: float
    support: dict[str, float]
    """By factor, in nats: its term for this topic, less its mean over the candidates shown."""


@dataclass(frozen=True)
class Explanation:
    region: Region
    pixels: int
    candidates: list[Candidate]
    """The likeliest first."""


def explain(snapshot: Snapshot, place: Place) -> Explanation | None:
    """The likeliest topics at a place, with its labels taken into account. None where there is no data."""
    height, width = snapshot.shape(place.image)
    if not (0 <= place.row < height and 0 <= place.column < width):
        return None
    pixel = Window(place.row, place.column, place.row + 1, place.column + 1)
    tile = snapshot.tiles(place.image, place.plane, pixel)[0]
    prepared = snapshot.segmenter.prepared(tile)
    index = int(tile.at(prepared.regions, pixel)[0, 0])
    if index < 0:
        return None
    model = snapshot.segmenter.model
    inference = replace(snapshot.segmenter, guided=True).inference(tile)
    columns = np.argsort(-sum(term[index] for term in inference.terms.values()), kind="stable")[:CANDIDATES]
    terms = {factor: inference.terms[factor][index, columns] for factor in TERMS}
    topics = {item.topics[0]: item for item in legend_items(snapshot.legend, "topic")}
    candidates = [
        Candidate(
            topics[model.topics[column]],
            float(inference.probabilities[index, column]),
            {factor: float(term[rank] - term.mean()) for factor, term in terms.items()},
        )
        for rank, column in enumerate(columns)
    ]
    return Explanation(Region(tile, index), round(prepared.table.sizes[index] / tile.factor**2), candidates)
