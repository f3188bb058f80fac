"""Appearance as a multinomial over visual words: Spatial-LTM, MRF-LDA, RTM-Mult and plain LDA."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma

from rtm_core.arrays import Array, Arrays
from rtm_core.model.batch import Batch
from rtm_core.model.factors.dirichlet import divergence, expected_log
from rtm_core.model.space import Space

_WORD_PRIOR = 0.2
"""η_β and η_α of Spatial-LTM eqs. 12 and 13."""
_LDA_PRIOR = 0.1
_LDA_SWEEPS = 15


@dataclass(frozen=True, eq=False)
class Multinomial:
    log_words: Array
    """(V, K) E[log β] (Spatial-LTM eqs. 9 and 10), each vocabulary normalised on its own."""
    per_word: bool
    """LDA: every word has its own topic, and a region's score is the log of its words' vote."""

    def scores(self, batch: Batch) -> Array:
        if not self.per_word:
            return batch.words @ self.log_words
        mix, ratios = self.word_topics(batch)
        return np.log(mix[batch.documents] * (ratios @ np.exp(self.log_words) + 1e-6) + 1e-30)

    def word_topics(self, batch: Batch) -> tuple[Array, csr_array]:
        """LDA's E-step: exp E[log θ] (D, K), and each region's counts divided by Σ_k θ_k β_kw."""
        words, topics = batch.words, np.exp(self.log_words)
        documents = np.repeat(batch.documents, np.diff(words.indptr))
        mix = np.ones((len(batch.images), topics.shape[1]), np.float32)
        for sweep in range(_LDA_SWEEPS):
            shares = words.data / ((mix @ topics.T)[documents, words.indices] + 1e-30)
            ratios = csr_array((shares, words.indices, words.indptr), words.shape)
            if sweep < _LDA_SWEEPS - 1:
                mix = np.exp(digamma(_LDA_PRIOR + mix * (batch.membership @ (ratios @ topics))))
        return mix, ratios

    def to_arrays(self) -> Arrays:
        return {"log_words": self.log_words, "per_word": np.array(self.per_word)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["log_words"], bool(arrays["per_word"]))


class MultinomialFit:
    """Fits a `Multinomial` to changing targets on one batch."""

    def __init__(self, batch: Batch, space: Space, per_word: bool, latent: Array) -> None:
        """`latent` (N,) marks the regions without a label, whose words LDA assigns one by one."""
        self.batch, self.spans, self.per_word = batch, list(space.word_blocks.values()), per_word
        self.latent = latent
        self.counts = np.zeros((0, 0), np.float32)

    def grow(self, posterior: Array, count: int) -> None:
        """A multinomial has no reference points."""

    def learn(self, targets: Array, weights: Array) -> None:
        weights = (weights / weights[weights > 0].mean()).astype(np.float32)[:, None]
        free = weights * self.latent[:, None] * (self.per_word and self.counts.size > 0)
        counts = self.batch.words.T @ (targets * (weights - free))
        if free.any():
            model = self.result()
            mix, ratios = model.word_topics(self.batch)
            counts += np.exp(model.log_words) * (ratios.T @ (mix[self.batch.documents] * free))
        self.counts = counts + np.float32(_WORD_PRIOR)

    def scores(self) -> Array:
        return self.result().scores(self.batch)

    def bound(self) -> float:
        counts = [self.counts[span].T.astype(np.float64) for span in self.spans]
        return -sum(float(divergence(part, np.full_like(part, _WORD_PRIOR)).sum()) for part in counts)

    def result(self) -> Multinomial:
        return Multinomial(
            np.vstack([expected_log(self.counts[span].T).T for span in self.spans]), self.per_word
        )
