"""How alike two regions are."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import csc_array, csr_array

from rtm_core.arrays import Array
from rtm_core.compiled import compiled
from rtm_core.model.batch import Batch
from rtm_core.model.space import Space
from rtm_core.numerics import gaussian


@dataclass(frozen=True, eq=False)
class Kernel:
    """Gaussian over a space's points, or a sum of histogram intersections over its words (RTM eq. 4)."""

    space: Space
    weights: Mapping[str, float]
    """Of each block."""
    intersection: bool = False

    def __call__(self, these: Batch, those: Batch) -> Array:
        if not self.intersection:
            scales = self.space.scales(self.weights)
            return gaussian(these.points * scales, those.points * scales)
        ours, theirs = self._histograms(these), _by_word(self, those)
        sums = _intersect(
            ours.indptr, ours.indices, ours.data, theirs.indptr, theirs.indices, theirs.data, len(those)
        )
        total = sum(self.weights[name] for name in self.space.word_blocks)
        if scores := self.space.blocks.get("scores"):
            sums += self.weights["scores"] * gaussian(these.points[:, scores], those.points[:, scores])
            total += self.weights["scores"]
        return sums / np.float32(total)

    def _histograms(self, batch: Batch) -> csr_array:
        """Each vocabulary's counts, scaled to sum to its weight."""
        words, blocks = batch.words, self.space.word_blocks
        block = np.searchsorted([span.stop for span in blocks.values()], words.indices, "right")
        cell = np.repeat(np.arange(len(batch)), np.diff(words.indptr)) * len(blocks) + block
        weights = np.array([self.weights[name] for name in blocks])
        shares = words.data * weights[block] / np.bincount(cell, words.data)[cell]
        return csr_array((shares.astype(np.float32), words.indices, words.indptr), words.shape)


@lru_cache(maxsize=2)
def _by_word(kernel: Kernel, batch: Batch) -> csc_array:
    """Kept, because every image is compared with the same training regions and reference points."""
    return kernel._histograms(batch).tocsc()


@compiled(fastmath=True)
def _intersect(
    row_starts: Array,
    words: Array,
    shares: Array,
    word_starts: Array,
    others: Array,
    other_shares: Array,
    width: int,
) -> Array:
    sums = np.zeros((len(row_starts) - 1, width), np.float32)
    for row in range(len(sums)):
        for ours in range(row_starts[row], row_starts[row + 1]):
            for theirs in range(word_starts[words[ours]], word_starts[words[ours] + 1]):
                sums[row, others[theirs]] += min(shares[ours], other_shares[theirs])
    return sums
