"""Appearance as a multinomial over visual words: Spatial-LTM, MRF-LDA, RTM-Mult and plain LDA."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma

from rtm_core.arrays import Array, Arrays
from rtm_core.model.batch import Batch
from rtm_core.model.factors.appearance import Appearance, FitStart
from rtm_core.model.factors.dirichlet import divergence, expected_log
from rtm_core.model.recipe import Recipe
from rtm_core.model.space import Space

_WORD_PRIOR = 0.2
"""η_β and η_α of Spatial-LTM eqs. 12 and 13."""


@dataclass(frozen=True, eq=False)
class Multinomial(Appearance):
    """All the words of a region come from its one topic."""

    log_words: Array
    """(V, K) E[log β] (Spatial-LTM eqs. 9 and 10), each vocabulary normalised on its own."""
    recipe: Recipe
    kernel = None

    @classmethod
    def fit(cls, start: FitStart) -> "MultinomialFit":
        return MultinomialFit(cls, start)

    def scores(self, batch: Batch) -> Array:
        return batch.words @ self.log_words

    def typicality(self, scores: Array) -> Array:
        return scores - scores.mean(1, keepdims=True)

    def word_counts(self, batch: Batch, targets: Array, weights: Array, latent: Array) -> Array:
        """(V, K) the expected count of each word in each topic, for `weights` and `latent` of (N, 1)."""
        return batch.words.T @ (targets * weights)

    def to_arrays(self) -> Arrays:
        return {"log_words": self.log_words}

    @classmethod
    def from_arrays(cls, arrays: Arrays, space: Space, recipe: Recipe, kernel: Mapping[str, float]) -> Self:
        return cls(arrays["log_words"], recipe)


class Lda(Multinomial):
    """Every word has its own topic, and a region's score is the log of its words' vote."""

    def scores(self, batch: Batch) -> Array:
        mix, ratios = self._word_topics(batch)
        return np.log(mix[batch.documents] * (ratios @ np.exp(self.log_words) + 1e-6) + 1e-30)

    def word_counts(self, batch: Batch, targets: Array, weights: Array, latent: Array) -> Array:
        """The words of a latent region are assigned one by one."""
        free = weights * latent
        mix, ratios = self._word_topics(batch)
        own = np.exp(self.log_words) * (ratios.T @ (mix[batch.documents] * free))
        return batch.words.T @ (targets * (weights - free)) + own

    def _word_topics(self, batch: Batch) -> tuple[Array, csr_array]:
        """LDA's E-step: exp E[log θ] (D, K), and each region's counts divided by Σ_k θ_k β_kw."""
        words, topics, recipe = batch.words, np.exp(self.log_words), self.recipe
        documents = np.repeat(batch.documents, np.diff(words.indptr))
        mix = np.ones((len(batch.images), topics.shape[1]), np.float32)
        for sweep in range(recipe.lda_sweeps):
            shares = words.data / ((mix @ topics.T)[documents, words.indices] + 1e-30)
            ratios = csr_array((shares, words.indices, words.indptr), words.shape)
            if sweep < recipe.lda_sweeps - 1:
                mix = np.exp(digamma(recipe.lda_prior + mix * (batch.membership @ (ratios @ topics))))
        return mix, ratios


class MultinomialFit:
    """Fits a `Multinomial` to changing targets on one batch."""

    def __init__(self, kind: type[Multinomial], start: FitStart) -> None:
        self.kind, self.start, self.spans = kind, start, list(start.space.word_blocks.values())
        self.counts = np.zeros((0, 0), np.float32)

    def learn(self, targets: Array, weights: Array) -> None:
        batch, weights = self.start.batch, (weights / weights[weights > 0].mean()).astype(np.float32)[:, None]
        if self.counts.size:
            counts = self.result().word_counts(batch, targets, weights, self.start.latent[:, None])
        else:
            counts = batch.words.T @ (targets * weights)
        self.counts = counts + np.float32(_WORD_PRIOR)

    def scores(self) -> Array:
        return self.result().scores(self.start.batch)

    def bound(self) -> float:
        counts = [self.counts[span].T.astype(np.float64) for span in self.spans]
        return -sum(float(divergence(part, np.full_like(part, _WORD_PRIOR)).sum()) for part in counts)

    def result(self) -> Multinomial:
        log_words = np.vstack([expected_log(self.counts[span].T).T for span in self.spans])
        return self.kind(log_words, self.start.recipe)
