"""Each image's topic proportions θ, with a Dirichlet prior for each image category."""

import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.model.batch import Batch
from rtm_core.model.factors.dirichlet import divergence, expected_log, likeliest_prior
from rtm_core.model.factors.factor import Factor
from rtm_core.model.recipe import Recipe

_LEAST_PRIOR = 0.05


class Mix(Factor):
    """RTM eq. 22; with categories, Spatial-LTM eqs. 14 and 15."""

    shown_as = "mix"

    def __init__(self, batch: Batch, recipe: Recipe, learned: Arrays, prior_rows: Array) -> None:
        """With `mix_regions` of 0 this is the papers' model. Otherwise an image counts as that many regions,
        by area, and the term leaves out how common each topic is overall, which the KLR has learned already.
        """
        super().__init__(batch, recipe, learned, prior_rows)
        regions = recipe.mix_regions
        self.relative, self.prior_rows, self.priors = regions > 0, prior_rows, learned["priors"]
        """(1 + C, K) α, then each category's."""
        areas = batch.membership @ batch.sizes.astype(np.float32)
        self.masses = (
            (regions * batch.sizes / areas[batch.documents])[:, None] if regions else np.ones((1, 1))
        )
        self.counts = self.priors[prior_rows]

    @staticmethod
    def weight_in(recipe: Recipe) -> float:
        return recipe.mix_weight

    @staticmethod
    def first_parameters(batch: Batch, posterior: Array, prior_rows: Array) -> Arrays:
        return {"priors": np.full((prior_rows.max() + 1, posterior.shape[1]), 0.5)}

    def update(self, posterior: Array) -> Array:
        self.counts = self.priors[self.prior_rows] + self.batch.membership @ (posterior * self.masses)
        logs = expected_log(self.counts)
        if self.relative:
            logs -= np.log(self.priors[0] / self.priors[0].sum())
        logs *= (self.prior_rows >= 0)[:, None]
        return logs.astype(np.float32)[self.batch.documents]

    def bound(self, posterior: Array) -> Array:
        return -divergence(self.counts, self.priors[self.prior_rows]) * (self.prior_rows >= 0)

    def learn(self, posterior: Array) -> Arrays:
        members = self.prior_rows == np.arange(len(self.priors))[:, None]
        if not members[0].any():
            members[0] = self.prior_rows >= 0
        seen = members.any(1)
        mean_logs = members[seen] @ expected_log(self.counts) / members[seen].sum(1, keepdims=True)
        self.priors = self.priors.copy()
        self.priors[seen] = likeliest_prior(mean_logs, self.priors[seen], _LEAST_PRIOR)
        return {"priors": self.priors}
