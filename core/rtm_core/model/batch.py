"""Regions of one or many documents, in the form that inference works on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array, vstack

from rtm_core.arrays import Array, Arrays

_PLAIN = ("points", "sizes", "centres", "documents", "pairs", "borders", "images")


@dataclass(frozen=True, eq=False)
class Batch:
    """N regions from D documents."""

    points: Array
    """(N, F) features, as embedded by a `Space`."""
    words: csr_array
    """(N, V) word counts; V is 0 unless the appearance reads words."""
    sizes: Array
    centres: Array
    documents: Array
    """(N,) the document of each region."""
    pairs: Array
    borders: Array
    images: Array
    """(D, G) what each whole document looks like."""

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, rows: Array) -> "Batch":
        """These regions, and the borders among them."""
        pairs, kept = renumber(self.pairs, rows, len(self))
        points, words, sizes = self.points[rows], self.words[rows], self.sizes[rows]
        places = self.centres[rows], self.documents[rows]
        return Batch(points, words, sizes, *places, pairs, self.borders[kept], self.images)

    def loose(self, rows: Array) -> "Batch":
        """These regions as examples: one document, with no borders."""
        own = self.points[rows], self.words[rows], self.sizes[rows], self.centres[rows]
        alone = np.zeros(len(rows), np.int32), self.pairs[:0], self.borders[:0]
        return Batch(*own, *alone, np.zeros_like(self.images[:1]))

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> Self:
        parts = {name: [getattr(batch, name) for batch in batches] for name in _PLAIN}
        for name, counted in (("pairs", "sizes"), ("documents", "images")):
            offsets = np.cumsum([0] + [len(part) for part in parts[counted][:-1]])
            parts[name] = [part + offset for part, offset in zip(parts[name], offsets, strict=True)]
        joined = {name: np.concatenate(part) for name, part in parts.items()}
        return cls(words=vstack([batch.words for batch in batches], "csr"), **joined)

    def graph(self, weights: Array) -> csr_array:
        """The symmetric (N, N) matrix with one weight for each pair."""
        order, columns, starts = self._layout
        values = np.concatenate([weights, weights], dtype=np.float32)[order]
        return csr_array((values, columns, starts), (len(self), len(self)))

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        ends = self.pairs.T.ravel(), self.pairs.T[::-1].ravel()
        places = csr_array((np.arange(len(ends[0])), ends), (len(self), len(self)))
        return places.data, places.indices, places.indptr

    @cached_property
    def membership(self) -> csr_array:
        """(D, N) ones: multiplying by it sums within each document."""
        ones = np.ones(len(self), np.float32)
        return csr_array((ones, (self.documents, np.arange(len(self)))), (len(self.images), len(self)))

    def to_arrays(self) -> Arrays:
        words = {"counts": self.words.data, "words": self.words.indices, "starts": self.words.indptr}
        return {name: getattr(self, name) for name in _PLAIN} | words | {"shape": np.array(self.words.shape)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        words = csr_array((arrays["counts"], arrays["words"], arrays["starts"]), tuple(arrays["shape"]))
        words.check_format()
        return cls(words=words, **{name: arrays[name] for name in _PLAIN})


def renumber(pairs: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """The pairs that lie within `rows` of `count` regions, as indices into `rows`, and which they are."""
    places = np.full(count, -1, np.int32)
    places[rows] = np.arange(len(rows))
    pairs = places[pairs]
    kept = (pairs[:, 0] >= 0) & (pairs[:, 1] >= 0)
    return pairs[kept], kept


def rows_to_one(matrix: csr_array) -> csr_array:
    """Scale each row to sum to 1; an empty row stays empty."""
    totals = np.repeat(np.maximum(matrix.sum(1), 1e-30), np.diff(matrix.indptr))
    return csr_array(((matrix.data / totals).astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)
