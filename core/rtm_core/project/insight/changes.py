"""What a retrain changed."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.progress import Progress, silent
from rtm_core.project.insight.places import readable, sample_tiles
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import LegendItem, legend_items, membership

TILES = 36
"""Compared at most, however large the collection."""
IGNORED = LegendItem("ignored", "#808080", (0,))


class Move(NamedTuple):
    source: LegendItem
    target: LegendItem
    share: float
    """Of all the pixels compared."""


@dataclass(frozen=True)
class Changes:
    moves: list[Move]
    """The largest first."""
    images: dict[str, float]
    """The share that changed of each image compared, the largest first."""

    @property
    def share(self) -> float:
        return sum(move.share for move in self.moves)


def compare(before: Snapshot, after: Snapshot, progress: Progress = silent) -> Changes:
    """Which pixels changed class, or unnamed topic, on an even sample of the collection."""
    known = set(before.images)
    tiles = sample_tiles(after, [name for name in readable(after) if name in known], TILES)
    moved: Counter[tuple[int, int]] = Counter()
    changed: Counter[str] = Counter()
    compared: Counter[str] = Counter()
    for done, tile in enumerate(tiles):
        progress("Comparing with the model before", done, len(tiles))
        if not len(after.segmenter.table(tile)):
            continue
        step = max(round(2 / tile.factor), 1)
        old, new = (
            _meanings(each, tile.image, tile.plane, tile.core)[::step, ::step] for each in (before, after)
        )
        differs = old != new
        moved.update(zip(old[differs].tolist(), new[differs].tolist(), strict=True))
        changed[tile.image] += int(differs.sum())
        compared[tile.image] += differs.size
    sources, targets = (
        {g.meaning: g for g in [*legend_items(s.legend, "class"), IGNORED]} for s in (before, after)
    )
    moves = [Move(sources[a], targets[b], count / compared.total()) for (a, b), count in moved.most_common()]
    shares = {name: changed[name] / count for name, count in compared.items()}
    return Changes(moves, dict(sorted(shares.items(), key=lambda item: -item[1])))


def change_map(before: Snapshot, after: Snapshot, name: str, plane: int, window: Window | None) -> Array:
    """1 where the two models disagree."""
    window = window or Window.whole(after.shape(name))
    if name not in before.images:
        return np.zeros(window.shape, np.uint8)
    return (_meanings(before, name, plane, window) != _meanings(after, name, plane, window)).view(np.uint8)


def _meanings(snapshot: Snapshot, name: str, plane: int, window: Window) -> Array:
    """Each pixel's `LegendItem.meaning`; 0 where ignored or without data."""
    members = legend_items(snapshot.legend, "class")
    meanings = membership(snapshot.segmenter.model.topics, members) @ [item.meaning for item in members]
    return snapshot.segmenter.region_map(
        lambda found: meanings[found.probabilities.argmax(1)].astype(np.int32), name, plane, window
    )
