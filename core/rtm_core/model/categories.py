"""The category of a whole image (Spatial-LTM section 3.2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.model.factors.evidence import ImageRegression
from rtm_core.model.inference import Posterior
from rtm_core.numerics import log_sum_exp, one_hot


@dataclass(frozen=True, eq=False)
class Categories:
    names: tuple[str, ...]
    mixes: Array
    """(C, K) θ_c, the topic proportions of each category."""
    base: Array
    """(K,) log of the topic frequencies that the appearance's scores already hold."""
    evidence: ImageRegression | None

    @classmethod
    def fit(
        cls, names: tuple[str, ...], posterior: Posterior, prior_rows: Array, generative: bool, evidence: bool
    ) -> Self:
        """`prior_rows` (D,) is 1 + each document's category, or less for none."""
        batch, known = posterior.batch, prior_rows > 0
        members = one_hot(prior_rows[known] - 1, len(names))
        counts = members.T @ (batch.membership @ posterior.probabilities)[known] + 0.5
        base = np.zeros(counts.shape[1]) if generative else np.log(counts.sum(0) / counts.sum())
        regression = (
            ImageRegression.fit(batch.images[known], members)[0] if evidence and batch.images.size else None
        )
        return cls(names, counts / counts.sum(1, keepdims=True), base, regression)

    def classify(self, scores: Array, image: Array, nats: float) -> int:
        """Eq. 16 on one image's appearance scores (R, K), with the evidence of its descriptor (1, G)."""
        relative = scores - self.base
        likelihoods = np.exp(relative - log_sum_exp(relative)[:, None]) @ self.mixes.T
        totals = np.log(likelihoods).mean(0)
        return int(np.argmax(totals + nats * self.evidence.predict(image)[0] if self.evidence else totals))

    def to_arrays(self) -> Arrays:
        own = {"names": np.array(self.names), "mixes": self.mixes, "base": self.base}
        return own | nest("evidence", self.evidence.to_arrays() if self.evidence else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        if not arrays:
            return None
        evidence = ImageRegression.from_arrays(unnest("evidence", arrays))
        return cls(tuple(arrays["names"].tolist()), arrays["mixes"], arrays["base"], evidence)
