"""A project in the learner's terms: a corpus of documents, and what the user said about them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rtm_core.model.corpus import Corpus, Supervision, Votes
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.pipeline.documents import PREPARING, Documents
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.regions.table import RegionTable


@dataclass(frozen=True, eq=False)
class _Index:
    """The numbering of the documents. It outlives strokes, so a retrain does not walk the collection."""

    tiles: list[Tile]
    keys: tuple[str, ...]
    images: tuple[int, ...]
    by_image: dict[str, list[int]]
    tiled: bool
    basis: object
    """The values whose ids it is cached under, held so that those ids stay theirs."""


def _index(documents: Documents) -> _Index:
    files = documents.files
    basis = files.state.images, files.state.excluded, files.reading

    def build() -> _Index:
        tiles = files.usable_tiles()
        by_image = defaultdict(list)
        for number, tile in enumerate(tiles):
            by_image[tile.image].append(number)
        images = tuple(image for image, numbers in enumerate(by_image.values()) for _ in numbers)
        tiled = any(tile.core != tile.padded for tile in tiles)
        return _Index(tiles, tuple(map(documents.key, tiles)), images, dict(by_image), tiled, basis)

    workspace = files.workspace
    return workspace.indexes.get((*map(id, basis), documents.prefix, workspace.watcher.version), build)


class TrainingData:
    def __init__(self, documents: Documents, progress: Progress) -> None:
        self.documents, self._progress = documents, progress
        self._index = _index(documents)
        self.tiles = self._index.tiles
        self.corpus = Corpus(self._index.keys, self._index.images, self._load, self._index.tiled)

    def incomplete(self) -> bool:
        """Whether any image is missing or damaged."""
        files = self.documents.files
        return len(self._index.by_image) < len(files.state.images) or bool(files.workspace.watcher.damaged)

    def _load(self, numbers: Sequence[int]) -> Iterator[RegionTable]:
        return self.documents.tables([(self.tiles[n], self.corpus.keys[n]) for n in numbers], self._progress)

    def supervision(self, names: dict[int, int]) -> Supervision:
        state, by_image = self.documents.files.state, self._index.by_image
        votes = self._votes()
        complete = frozenset(n for name in state.complete for n in by_image.get(name, ()) if n in votes)
        categories = {n: text for name, text in state.categories.items() for n in by_image.get(name, ())}
        return Supervision(votes, complete, categories, names)

    def _votes(self) -> dict[int, Votes]:
        """Only documents whose labels or regions are new are counted; the rest keep their `Votes` object."""
        files, keys = self.documents.files, {}
        for name, sparse in files.state.labels.items():
            for number in self._index.by_image.get(name, ()):
                tile = self.tiles[number]
                if patches := sparse.files(tile.plane, tile.padded):
                    keys[number] = (self.corpus.keys[number], *patches)
        known = files.workspace.votes
        new = [number for number, key in keys.items() if key not in known]
        if new:
            counted = map_in_order(self._count, new, self._progress, PREPARING)
            known = known | {keys[number]: votes for votes, number in zip(counted, new, strict=True)}
        files.workspace.votes = {key: known[key] for key in keys.values()}
        return {number: votes for number in sorted(keys) if (votes := known[keys[number]]) is not None}

    def _count(self, number: int) -> Votes | None:
        return count_votes(self.documents, self.tiles[number])


def count_votes(documents: Documents, tile: Tile) -> Votes | None:
    """The labels of a tile by region, or None if no region has any."""
    labels = documents.files.labels(tile.image, tile.plane, tile.padded)
    if not labels.any():
        return None
    votes = Votes.count(documents.prepared_or_nothing(tile).regions, labels)
    return votes if len(votes.regions) else None
