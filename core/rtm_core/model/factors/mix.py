"""Each image's topic proportions θ, with a Dirichlet prior for each image category."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.factors.dirichlet import divergence, expected_log, likeliest_prior

_LEAST_PRIOR = 0.05


class Mix:
    """RTM eq. 22; with categories, Spatial-LTM eqs. 14 and 15."""

    def __init__(self, batch: Batch, weight: float, priors: Array, groups: Array, regions: float) -> None:
        """`priors` (1 + C, K) holds α, then each category's. `groups` (D,) picks a row, or is −1 for a
        document that is not an image.

        With `regions` of 0 this is the papers' model. Otherwise an image counts as that many regions, by
        area, and the term leaves out how common each topic is overall, which the KLR has learned already.
        """
        self.relative = regions > 0
        self.batch, self.weight, self.priors, self.groups = batch, weight, priors, groups
        areas = batch.membership @ batch.sizes.astype(np.float32)
        self.masses = (
            (regions * batch.sizes / areas[batch.documents])[:, None] if regions else np.ones((1, 1))
        )
        self.counts = priors[groups]

    def update(self, posterior: Array) -> Array:
        self.counts = self.priors[self.groups] + self.batch.membership @ (posterior * self.masses)
        logs = expected_log(self.counts)
        if self.relative:
            logs -= np.log(self.priors[0] / self.priors[0].sum())
        logs *= (self.groups >= 0)[:, None]
        return logs.astype(np.float32)[self.batch.documents]

    def bound(self, posterior: Array) -> Array:
        return -divergence(self.counts, self.priors[self.groups]) * (self.groups >= 0)

    def learn(self, posterior: Array) -> None:
        members = self.groups == np.arange(len(self.priors))[:, None]
        if not members[0].any():
            members[0] = self.groups >= 0
        seen = members.any(1)
        mean_logs = members[seen] @ expected_log(self.counts) / members[seen].sum(1, keepdims=True)
        self.priors = self.priors.copy()
        self.priors[seen] = likeliest_prior(mean_logs, self.priors[seen], _LEAST_PRIOR)
