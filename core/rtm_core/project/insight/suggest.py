"""Next to label: the place where a stroke should help most.

A stroke teaches the model about the regions that look like it. So a region is worth painting if many others
look more like it than like anything painted so far, the more so where the model is in doubt. Doubt alone
would not do: after a few strokes the model is sure even of things that it has never seen.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.model.batch import Batch
from rtm_core.model.blocks import GAUSSIAN_WEIGHTS
from rtm_core.model.factors.kernels import Kernel
from rtm_core.numerics import spread_over
from rtm_core.progress import Progress, silent
from rtm_core.project.insight.maps import uncertainty
from rtm_core.project.insight.places import Place, Region, interleaved, owned_sizes, readable
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import legend_items, membership

T = TypeVar("T")
STAGE = "Looking for the next place to label"
CANDIDATES = 32
"""Tiles weighed for one suggestion, however large the collection..."""
UNPREPARED = 4
"""...of which only this many may still need their features computed."""
PAINTED_TILES = 96
SAMPLE = 40
"""Regions that stand for a tile, or for what is painted in it."""
LEAST_DOUBT = 0.2
"""Added to every doubt, since a sure model can be wrong."""
NEAR = 0.15
"""The distance from an earlier suggestion that is avoided, as a share of the side of a tile."""


class _Sample(NamedTuple):
    regions: list[Region]
    batch: Batch
    doubt: Array


def next_to_label(snapshot: Snapshot, seen: Sequence[Place] = (), progress: Progress = silent) -> Place:
    """Where to paint next. Pass the earlier suggestions as `seen`, so that each one is somewhere new.

    With no model yet, the suggestions are spread evenly over the collection.
    """
    tiles = _candidates(snapshot, seen)
    if not tiles:
        raise RtmError("There are no images to label. Add images to the project first.")
    samples = []
    for done, tile in enumerate(_affordable(snapshot, tiles) if snapshot.model else ()):
        progress(STAGE, done, len(tiles))
        if sample := _sample(snapshot, tile, seen):
            samples.append(sample)
    if not samples:
        image, plane, core = tiles[0].image, tiles[0].plane, tiles[0].core
        return Place(image, plane, (core.top + core.bottom) // 2, (core.left + core.right) // 2)
    worth = _worth(snapshot, samples, progress).reshape(len(samples), SAMPLE)
    best = int(worth.mean(1).argmax())
    return samples[best].regions[worth[best].argmax()].place(snapshot)


def _candidates(snapshot: Snapshot, seen: Sequence[Place]) -> list[Tile]:
    """A sample that moves on with every suggestion, and leaves out the images suggested last."""
    names = readable(snapshot)
    recent = {place.image for place in seen[max(len(seen) - len(names) // 2, 0) :]}
    names = _turn([name for name in names if name not in recent], CANDIDATES, len(seen))
    return [
        tile
        for name in names
        for tile in _turn(interleaved(snapshot.tiles(name)), CANDIDATES // len(names), len(seen))
    ]


def _turn(items: list[T], count: int, turn: int) -> list[T]:
    """The next `count` items at each turn, round and round."""
    return [items[(turn * count + step) % len(items)] for step in range(min(count, len(items)))]


def _affordable(snapshot: Snapshot, tiles: list[Tile]) -> list[Tile]:
    documents = snapshot.segmenter.documents
    unprepared = [tile for tile in tiles if not documents.at_hand(documents.key(tile))]
    return [tile for tile in tiles if tile not in unprepared[UNPREPARED:]]


def _sample(snapshot: Snapshot, tile: Tile, seen: Sequence[Place]) -> _Sample | None:
    """Regions drawn by area, but seldom near an earlier suggestion. None if the tile has no data."""
    model, table = snapshot.segmenter.model, snapshot.segmenter.table(tile)
    chances = owned_sizes(tile, table).astype(float)
    if not chances.any():
        return None
    for place in seen:
        if (place.image, place.plane) == (tile.image, tile.plane):
            offset = np.divide(
                (place.row - tile.padded.top, place.column - tile.padded.left), tile.padded.shape
            )
            chances[np.linalg.norm(table.centres - offset, axis=1) < NEAR] *= 1e-3
    rows = np.random.default_rng(len(seen)).choice(len(table), SAMPLE, p=chances / chances.sum())
    gather = membership(model.topics, legend_items(snapshot.legend, "class"))
    doubt = uncertainty(snapshot.segmenter.inference(tile).probabilities[rows], gather)
    return _Sample([Region(tile, int(row)) for row in rows], model.parameters.space.embed(table, rows), doubt)


def _worth(snapshot: Snapshot, samples: list[_Sample], progress: Progress) -> Array:
    """For each sampled region, how much nearer to a label the others would be if it were painted."""
    kernel = Kernel(snapshot.segmenter.model.parameters.space, GAUSSIAN_WEIGHTS)
    pool = Batch.join([sample.batch for sample in samples])
    weights = np.concatenate([sample.doubt for sample in samples]) + LEAST_DOUBT
    painted = _painted(snapshot, progress)
    covered = kernel(pool, Batch.join(painted)).max(1) if painted else 0
    return weights * (np.maximum(kernel(pool, pool) - covered, 0) @ weights)


def _painted(snapshot: Snapshot, progress: Progress) -> list[Batch]:
    """Samples of the labelled regions. There are none while the regions are newer than the model."""
    if not snapshot.state.model_is_current():
        return []
    space, collection = snapshot.segmenter.model.parameters.space, snapshot.segmenter.training_data(progress)
    labelled = spread_over(list(collection.supervision({}).votes.items()), PAINTED_TILES)
    batches = []
    for done, (document, votes) in enumerate(labelled):
        progress(STAGE, done, len(labelled))
        rows = np.array(spread_over(votes.regions.tolist(), SAMPLE))
        batches.append(space.embed(snapshot.segmenter.table(collection.tiles[document]), rows))
    return batches
