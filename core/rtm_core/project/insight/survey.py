"""One pass over the collection's regions: how much of each topic there is, where, and next to what.

A survey reads region tables and refines no pixels. It looks at a bounded number of tiles in each image, and
can be continued a few images at a time, so that a window has estimates at once and exact figures later.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from rtm_core.arrays import Array
from rtm_core.numerics import interleaved
from rtm_core.progress import Progress, silent
from rtm_core.project.insight.places import Region, grid_cells, owned_sizes, readable
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import LegendItem, membership

if TYPE_CHECKING:
    from rtm_core.model.topic_model import Inference
    from rtm_core.regions.table import RegionTable

EXAMPLES = 60
"""Kept per topic, at each end of the scale of typicality."""
TILES = 32
"""Shared among the images of a small collection; every image gets at least `TILES_PER_IMAGE`."""
TILES_PER_IMAGE = 4
FIRST_IMAGES = 24
PRESENT = 0.01
"""The share of an image from which a topic counts as being in it."""


@dataclass(frozen=True)
class Example:
    """A region that shows a topic."""

    region: Region
    topic: int
    typicality: float

    @property
    def image(self) -> str:
        return self.region.tile.image


@dataclass(frozen=True, eq=False)
class ImageSummary:
    """What one image holds. Its figures are scaled up when only some of its tiles were read."""

    areas: Array
    """(K,) pixels per topic."""
    bound: float
    """The variational bound per region: higher where the model explains the image better."""
    meetings: Array
    """(M, 2) topic columns that touch here, the lower first."""
    borders: Array
    """(M,) length of their common border."""
    sampled: bool


@dataclass(frozen=True, eq=False)
class Survey:
    """The topics of one model over the images read so far. Arrays follow the order of `topics`."""

    topics: tuple[int, ...]
    pending: tuple[str, ...]
    """Images still to be read."""
    images: Mapping[str, ImageSummary]
    adjacency: Array
    """(K, K) symmetric: the length of border between regions of each two topics."""
    typical: Mapping[int, tuple[Example, ...]]
    """By topic id, the most typical first."""
    unusual: Mapping[int, tuple[Example, ...]]
    """By topic id, the least typical first."""

    @classmethod
    def start(cls, snapshot: Snapshot) -> Self:
        """A survey that has read nothing yet."""
        topics = snapshot.segmenter.model.topics
        nothing: dict[int, tuple[Example, ...]] = dict.fromkeys(topics, ())
        return cls(topics, tuple(readable(snapshot)), {}, np.zeros((len(topics),) * 2), nothing, nothing)

    def extended(self, snapshot: Snapshot, count: int, progress: Progress = silent) -> Self:
        """This survey with the next `count` images read."""
        total = len(self.images) + len(self.pending)
        images, adjacency = dict(self.images), self.adjacency.copy()
        typical, unusual = self.typical, self.unusual
        for name in self.pending[:count]:
            images[name], examples = _read_image(snapshot, name, total, len(images), progress)
            first, second = images[name].meetings.T
            adjacency[first, second] += images[name].borders
            adjacency[second, first] += images[name].borders
            typical, unusual = _ranked(typical, examples[1], 1), _ranked(unusual, examples[-1], -1)
        rest = self.pending[count:]
        return replace(
            self, pending=rest, images=images, adjacency=adjacency, typical=typical, unusual=unusual
        )

    @property
    def exact(self) -> bool:
        """Whether every tile of every image was read."""
        return not self.pending and not any(summary.sampled for summary in self.images.values())

    @cached_property
    def areas(self) -> Array:
        """(images read, K) pixels, in the order of `images`."""
        return np.array([summary.areas for summary in self.images.values()]).reshape(-1, len(self.topics))

    @cached_property
    def shares(self) -> Array:
        """(K,) each topic's share of all pixels."""
        return _as_shares(self.areas.sum(0))

    @cached_property
    def image_counts(self) -> Array:
        """(K,) images that hold each topic, scaled up while some are pending."""
        present = holds(_as_shares(self.areas), self.shares).sum(0)
        return np.rint(present * (1 + len(self.pending) / max(len(self.images), 1))).astype(int)

    def lacks(self, name: str, topic: int) -> bool:
        """Whether an image is known not to hold a topic."""
        if name not in self.images or self.images[name].sampled:
            return False
        return not holds(_as_shares(self.images[name].areas), self.shares)[self.topics.index(topic)]

    def item_shares(self, members: Sequence[LegendItem]) -> Array:
        """(images read, G) the share of each image that each item covers."""
        return _as_shares(self.areas) @ membership(self.topics, members)

    def varied(self, topic: int, count: int) -> list[Example]:
        """Typical examples of a topic, taken from as many different images as possible."""
        # The worse half may be strays in images that hardly hold the topic.
        examples = self.typical[topic][: max(count, len(self.typical[topic]) // 2)]
        seen: Counter[str] = Counter()
        turns = []
        for example in examples:
            turns.append(seen[example.image])
            seen[example.image] += 1
        return [examples[index] for index in np.argsort(turns, kind="stable")[:count]]


def holds(shares: Array, usual: Array) -> Array:
    """Whether these shares of an image count. What is rare everywhere counts from its `usual` share."""
    return (shares > 0) & (shares >= np.minimum(PRESENT, usual * 0.999))


def _as_shares(areas: Array) -> Array:
    return areas / np.maximum(areas.sum(-1, keepdims=True), 1)


def survey(snapshot: Snapshot, progress: Progress = silent) -> Survey:
    """Survey the whole collection."""
    return Survey.start(snapshot).extended(snapshot, len(snapshot.images), progress)


def surveying(snapshot: Snapshot, progress: Progress = silent) -> Iterator[Survey]:
    """Ever fuller surveys, each of an even sample of the collection, and at last of all of it."""
    found = Survey.start(snapshot)
    while found.pending:
        found = found.extended(snapshot, min(max(FIRST_IMAGES, len(found.images)), 400), progress)
        yield found


def _read_image(
    snapshot: Snapshot, name: str, images: int, done: int, progress: Progress
) -> tuple[ImageSummary, dict[int, list[Example]]]:
    """An image's summary, and its most (1) and least (−1) typical examples."""
    topics = snapshot.segmenter.model.topics
    everything = snapshot.tiles(name)
    tiles = interleaved(everything)[: max(TILES_PER_IMAGE, TILES // images)]
    # Small collections fill their galleries from several parts of each tile.
    grid = min(math.ceil(math.sqrt(EXAMPLES / (images * len(tiles)))), 6)
    areas, borders = np.zeros(len(topics)), np.zeros(len(topics) ** 2)
    bound, regions = 0.0, 0
    examples: dict[int, list[Example]] = {1: [], -1: []}
    for tile in tiles:
        progress("Looking over the images", done, images)
        table = snapshot.segmenter.table(tile)
        if not len(table):
            continue
        inference = snapshot.segmenter.inference(tile)
        columns = inference.probabilities.argmax(1)
        areas += np.bincount(columns, owned_sizes(tile, table), len(areas))
        low, high = np.sort(columns[table.pairs], axis=1).T
        borders += np.bincount(low * len(topics) + high, table.borders, len(borders))
        bound, regions = bound + inference.bound * len(table), regions + len(table)
        for sign, found in examples.items():
            found += _examples(tile, table, inference, topics, grid, sign)
    scale = _pixels(everything) / _pixels(tiles)
    codes = np.flatnonzero(borders)
    meetings = np.column_stack(np.divmod(codes, len(topics))).astype(np.uint16)
    lengths = (borders[codes] * scale).astype(np.float32)
    mean_bound = bound / regions if regions else -math.inf
    return ImageSummary(
        areas * scale / tiles[0].factor ** 2, mean_bound, meetings, lengths, scale > 1
    ), examples


def _pixels(tiles: Iterable[Tile]) -> int:
    return sum(math.prod(tile.core.shape) for tile in tiles)


def _examples(
    tile: Tile, table: "RegionTable", inference: "Inference", topics: Sequence[int], grid: int, sign: int
) -> list[Example]:
    """The most (`sign` 1) or least (−1) typical region of each topic in each cell of a grid."""
    columns = inference.probabilities.argmax(1)
    typicality = inference.typicality[np.arange(len(table)), columns]
    sizes = owned_sizes(tile, table)
    slots = columns * grid**2 + grid_cells(tile, table, grid)
    # Slivers are hard to recognise, so they are shown only where a topic has nothing larger.
    sliver = sizes < np.median(table.sizes)
    order = np.lexsort((-sign * typicality, sliver, slots))
    order = order[sizes[order] > 0]
    best = order[np.unique(slots[order], return_index=True)[1]]
    return [Example(Region(tile, int(r)), topics[columns[r]], float(typicality[r])) for r in best]


def _ranked(
    kept: Mapping[int, tuple[Example, ...]], found: Iterable[Example], sign: int
) -> dict[int, tuple[Example, ...]]:
    additions: dict[int, list[Example]] = {}
    for example in found:
        additions.setdefault(example.topic, []).append(example)
    return dict(kept) | {
        topic: tuple(sorted([*kept[topic], *new], key=lambda example: -sign * example.typicality)[:EXAMPLES])
        for topic, new in additions.items()
    }
