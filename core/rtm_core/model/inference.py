"""The one inference loop: mean-field updates of φ against any set of factors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.model.batch import Batch
from rtm_core.model.factors.factor import Factor
from rtm_core.numerics import log_sum_exp, softmax


@dataclass(frozen=True, eq=False)
class Posterior:
    probabilities: Array
    """(N, K), φ."""
    terms: Arrays
    """Each (N, K) and weighted: φ is the softmax of their sum."""
    batch: Batch
    factors: Mapping[str, Factor]

    def bounds(self) -> Array:
        """(D,) each document's variational bound, but for the appearance's own share."""
        regions = log_sum_exp(sum(self.terms.values()).astype(np.float64))  # type: ignore[union-attr]
        shares = (factor.weight * factor.bound(self.probabilities) for factor in self.factors.values())
        return self.batch.membership @ regions + sum(shares)


def infer(
    batch: Batch, fixed: Arrays, factors: Mapping[str, Factor], sweeps: int, start: Array | None = None
) -> Posterior:
    """RTM eqs. 19 to 22. `fixed` holds the terms (N, K) that do not depend on other regions' topics."""
    base = sum(fixed.values(), np.zeros((1, 1), np.float32))
    posterior = softmax(base) if start is None or not factors else start
    terms: Arrays = {}
    for _ in range(sweeps if factors else 0):
        terms = {name: np.float32(f.weight) * f.update(posterior) for name, f in factors.items()}
        posterior = softmax(sum(terms.values(), base))
    return Posterior(posterior, fixed | terms, batch, factors)
