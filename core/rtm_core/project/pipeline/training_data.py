"""A project in the learner's terms: a corpus of documents, and what the user said about them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from rtm_core.model.corpus import Corpus, Supervision, Votes
from rtm_core.numerics import spread_over
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.pipeline.documents import PREPARING, Documents
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.regions.table import RegionTable


@dataclass(frozen=True, eq=False)
class _Index:
    """The numbering of the documents. It outlives strokes, so a retrain does not walk the collection."""

    tiles: list[Tile]
    keys: tuple[str, ...]
    images: tuple[int, ...]
    by_image: dict[str, list[int]]
    readable: int
    """The number of images that can be read, whether picked or not."""
    tiled: bool
    basis: object
    """The values whose ids it is cached under, held so that those ids stay theirs."""


Pick = Callable[[list[Tile]], list[Tile]]
SAMPLE_PIXELS, FEWEST_SAMPLED = 2**22, 12


def first_sample(tiles: list[Tile]) -> list[Tile]:
    """The tiles that first topics are found from: a few seconds' work, or all if that is not much more."""
    mean_pixels = sum(math.prod(tile.shape) for tile in tiles) / len(tiles)
    count = max(round(SAMPLE_PIXELS / mean_pixels), FEWEST_SAMPLED)
    return spread_over(tiles, count) if 2 * count < len(tiles) else tiles


def _index(documents: Documents, pick: Pick | None) -> _Index:
    files = documents.files
    basis = files.state.images, files.state.excluded, files.reading

    def build() -> _Index:
        tiles = files.usable_tiles()
        readable, tiled = len({tile.image for tile in tiles}), any(tile.core != tile.padded for tile in tiles)
        tiles, by_image = pick(tiles) if pick else tiles, defaultdict(list)
        for number, tile in enumerate(tiles):
            by_image[tile.image].append(number)
        images = tuple(image for image, numbers in enumerate(by_image.values()) for _ in numbers)
        return _Index(tiles, tuple(map(documents.key, tiles)), images, dict(by_image), readable, tiled, basis)

    workspace = files.workspace
    cutting = files.scale, files.state.feature_settings
    key = *map(id, basis), *cutting, pick, documents.prefix, workspace.watcher.version
    return workspace.indexes.get(key, build)


class TrainingData:
    """Of all tiles, or of those that `pick` takes from them."""

    def __init__(self, documents: Documents, progress: Progress, pick: Pick | None = None) -> None:
        self.documents, self._progress = documents, progress
        self._index = _index(documents, pick)
        self.tiles = self._index.tiles
        self.corpus = Corpus(
            keys=self._index.keys,
            images=self._index.images,
            load=self._load,
            tiled=self._index.tiled,
            photos=documents.files.scale.whole,
            position_axes=documents.extractor.position_axes,
        )

    def incomplete(self) -> bool:
        """Whether any image is missing or damaged."""
        files = self.documents.files
        return self._index.readable < len(files.state.images) or bool(files.workspace.watcher.damaged)

    def _load(self, numbers: Sequence[int]) -> Iterator[RegionTable]:
        return self.documents.tables([(self.tiles[n], self.corpus.keys[n]) for n in numbers], self._progress)

    def supervision(self, names: dict[int, int]) -> Supervision:
        state, by_image = self.documents.files.state, self._index.by_image
        votes = self._counted("labels", state.labels)
        return Supervision(
            votes=dict(sorted(votes.items())),
            complete=frozenset(n for name in state.complete for n in by_image.get(name, ()) if n in votes),
            categories={n: text for name, text in state.categories.items() for n in by_image.get(name, ())},
            names=names,
            shown=self._counted("shown", state.shown),
            struck=state.legend.struck,
        )

    def _counted(self, kind: str, masks: dict[str, SparseMask]) -> dict[int, Votes]:
        """Only documents whose masks or regions are new are counted; the rest keep their `Votes` object."""
        workspace, keys = self.documents.files.workspace, {}
        for name, sparse in masks.items():
            for number in self._index.by_image.get(name, ()):
                tile = self.tiles[number]
                if patches := sparse.files(tile.plane, tile.padded):
                    keys[number] = (self.corpus.keys[number], *patches)
        known = workspace.votes.get(kind, {})
        if new := [number for number, key in keys.items() if key not in known]:
            count = partial(count_votes, self.documents, masks)
            counted = map_in_order(count, [self.tiles[number] for number in new], self._progress, PREPARING)
            known = known | {keys[number]: votes for votes, number in zip(counted, new, strict=True)}
        workspace.votes[kind] = {key: known[key] for key in keys.values()}
        return {number: votes for number, key in keys.items() if (votes := known[key]) is not None}


def count_votes(documents: Documents, masks: dict[str, SparseMask], tile: Tile) -> Votes | None:
    """A tile's pixels of each class in `masks`, by region, or None if no region has any."""
    labels = documents.files.sparse(tile.image, masks).read(tile.plane, tile.padded)
    if not labels.any():
        return None
    votes = Votes.count(documents.prepared_or_nothing(tile).regions, tile.reduced(labels))
    return votes if len(votes.regions) else None
