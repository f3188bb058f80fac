"""How a region's neighbours bear on its topic."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln

from rtm_core.arrays import Array, Arrays
from rtm_core.model.batch import Batch, rows_to_one
from rtm_core.model.factors.factor import Factor
from rtm_core.model.recipe import Recipe

_TINY = np.float32(1e-30)


class InterTopic(Factor):
    """RTM's context (section 4, eqs. 19, 20 and 23), without the four-index array r."""

    shown_as = "context"

    def __init__(self, batch: Batch, recipe: Recipe, learned: Arrays, prior_rows: Array) -> None:
        super().__init__(batch, recipe, learned, prior_rows)
        self.prior, self.matrix = recipe.link_prior, learned["context"]
        """c[t, k], with columns that sum to 1."""
        borders = batch.graph(batch.borders)
        self.influence = rows_to_one(rows_to_one(borders).T.tocsr())
        """λ[p, r]: the share of r's perimeter that p holds, scaled to sum to 1 over r."""
        self.lonely = np.diff(borders.indptr) == 0
        unset: Array = np.zeros((0, 0), np.float32)
        self.links = self.expected = self.reach = self.normaliser = unset

    @staticmethod
    def weight_in(recipe: Recipe) -> float:
        return recipe.context_weight

    @staticmethod
    def first_parameters(batch: Batch, posterior: Array, prior_rows: Array) -> Arrays:
        """c as counted from shared borders, which ties its rows to the neighbours' topics."""
        return {"context": _columns_to_one(posterior.T @ (batch.graph(batch.borders) @ posterior))}

    def update(self, posterior: Array) -> Array:
        if self.links.size:
            pull = self.influence @ (posterior / self.normaliser) @ self.matrix.T
            self.links = self.prior + self.expected * pull
        else:
            self.links = self.prior + posterior
        totals = np.maximum(self.batch.membership @ self.links, _TINY)
        self.expected = _exp_digamma(self.links) * np.exp(-digamma(totals))[self.batch.documents]
        self.reach = self.influence.T @ self.expected
        self._normalise()
        return np.log(self.normaliser)

    def _normalise(self) -> None:
        self.normaliser = self.reach @ self.matrix + _TINY
        self.normaliser[self.lonely] = 1

    def bound(self, posterior: Array) -> Array:
        """−Σ_t KL(q(δ_t) ‖ p(δ_t))."""
        links, within = self.links.astype(np.float64), self.batch.membership
        totals = np.maximum(within @ links, 1e-30)
        regions = np.maximum(within.sum(1), 1e-30)[:, None]
        logs = digamma(links) - digamma(totals)[self.batch.documents]
        own = within @ (gammaln(self.prior) - gammaln(links) + (links - self.prior) * logs)
        return -(gammaln(totals) - gammaln(regions * np.float64(self.prior)) + own).sum(1)

    def learn(self, posterior: Array) -> Arrays:
        self.matrix = _columns_to_one(self.matrix * (self.reach.T @ (posterior / self.normaliser)))
        self._normalise()
        return {"context": self.matrix}


class Potts(Factor):
    """MRF-LDA's context: each neighbour pulls a region towards its own topic."""

    shown_as = "context"

    @staticmethod
    def weight_in(recipe: Recipe) -> float:
        return recipe.potts_weight

    @cached_property
    def neighbours(self) -> csr_array:
        return self.batch.graph(np.ones(len(self.batch.pairs)))

    def update(self, posterior: Array) -> Array:
        return self.neighbours @ posterior

    def bound(self, posterior: Array) -> Array:
        """Σ φ × term counts each pair twice."""
        return -0.5 * (self.batch.membership @ (posterior * self.update(posterior)).sum(1))


def _columns_to_one(counts: Array) -> Array:
    counts = counts + 1e-6 * counts.mean() + 1e-12
    return (counts / counts.sum(0)).astype(np.float32)


def _exp_digamma(values: Array) -> Array:
    """exp ψ(x) for x ≥ 1, to four digits, by its series in x + ½; many times faster than ψ itself."""
    shifted = values + np.float32(0.5)
    return (
        shifted + 1 / (24 * shifted) - 37 / (5760 * shifted * shifted * shifted + 5000 * shifted)
    ) * np.exp(-1 / values)
