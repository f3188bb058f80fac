"""Appearance by kernel logistic regression over reference points (RTM sections 5 and 7.2)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.model.batch import Batch
from rtm_core.model.blocks import INTERSECTION_WEIGHTS
from rtm_core.model.factors.appearance import Appearance, FitStart
from rtm_core.model.factors.kernels import Kernel
from rtm_core.model.factors.nesting import nested
from rtm_core.model.recipe import Recipe
from rtm_core.model.space import Space
from rtm_core.numerics import draw, k_means, nearest, one_hot, positive_inverse, sigmoid, softplus

_CHUNK = 1024
"""Rows that are worked on together. So few stay in the processor's cache."""
_MOST_REFERENCES = 800


@dataclass(frozen=True, eq=False)
class Klr(Appearance):
    """One regressor per topic, all over the same reference points."""

    kernel: Kernel
    references: Batch
    coefficients: Array
    """(S, K), a."""
    bias: Array
    log_norms: Array
    """(K,) log n_k (eq. 17); empty if the logit itself is the score."""
    training: Batch
    """With `log_norms`, the regions over which they hold: any other is replaced by its nearest."""
    classes: Array
    """(K,) the `owners`, if the coefficients have a column for each class after the topics'; else empty."""

    @property
    def owners(self) -> Array | None:
        return self.classes if len(self.classes) else None

    def remembered(self) -> Batch:
        return self.references

    @classmethod
    def fit(cls, start: FitStart) -> "KlrFit":
        return KlrFit(cls, start)

    def scores(self, batch: Batch) -> Array:
        starts = range(0, len(batch), _CHUNK)
        parts = (
            [batch.loose(np.arange(s, min(s + _CHUNK, len(batch)))) for s in starts]
            if starts[1:]
            else [batch]
        )
        return np.concatenate([self._scores(part) for part in parts])

    def _scores(self, batch: Batch) -> Array:
        if not len(self.log_norms):
            return _by_topic(
                self.kernel(batch, self.references) @ self.coefficients + self.bias, self.classes
            )
        closest = self.training.loose(self.kernel(batch, self.training).argmax(1))
        logits = self.kernel(closest, self.references) @ self.coefficients + self.bias
        return self.log_norms - softplus(-logits)

    def to_arrays(self) -> Arrays:
        own = {"coefficients": self.coefficients, "bias": self.bias, "log_norms": self.log_norms}
        return (
            own
            | {"classes": self.classes}
            | nest("references", self.references.to_arrays())
            | nest("training", self.training.to_arrays())
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, space: Space, recipe: Recipe, kernel: Mapping[str, float]) -> Self:
        references, training = (
            Batch.from_arrays(unnest(name, arrays)) for name in ("references", "training")
        )
        return cls(
            Kernel(space, kernel, not cls.logits),
            references,
            arrays["coefficients"],
            arrays["bias"],
            arrays["log_norms"],
            training,
            arrays["classes"],
        )


class GaussianKlr(Klr):
    """The default: a Gaussian kernel over the regions' coordinates."""

    logits = True

    @staticmethod
    def first_kernel(space: Space, tiled: bool) -> Kernel:
        """A tile's mean colour and middle are accidents of the tiling."""
        return Kernel(space, space.weights | ({"relative": 0.0, "subject": 0.0} if tiled else {}))


class IntersectionKlr(Klr):
    """As published: histogram intersections over visual words."""

    @staticmethod
    def first_kernel(space: Space, tiled: bool) -> Kernel:
        return Kernel(space, INTERSECTION_WEIGHTS, intersection=True)


class KlrFit:
    """Fits a `Klr` to changing targets on one batch, with negatives as in eq. 5.

    The logistic Hessian is bounded by 1/4 (eq. 13 at ξ = 0), so all topics share one inverse.
    """

    def __init__(self, kind: type[Klr], start: FitStart) -> None:
        assert start.kernel is not None
        self.kind, self.batch, self.kernel = kind, start.batch, start.kernel
        self.regularisation, recipe = start.regularisation, start.recipe
        self.steps, self.normalised, self.margin = recipe.steps, recipe.normalised, recipe.margin
        shared = kind.logits and start.owners.max() + 1 < len(start.owners)
        self.classes = start.owners if shared else start.owners[:0]
        self.growth, self.references = recipe.growth, _references(start, start.kernel)
        self.design = self.kernel(self.batch, self.batch.loose(self.references))
        self.centre = self.design.mean(0)
        self.design -= self.centre
        self.coefficients = self.bias = self.logits = np.zeros((0, 0), np.float32)
        self._inverted: tuple[Array, Array] | None = None

    def _grow(self, posterior: Array, count: int) -> None:
        """Add the regions that their own topics explain worst as reference points (section 5.4)."""
        likelihood = (posterior * sigmoid(self.logits)).sum(1)
        added = np.argsort(likelihood, kind="stable")
        added = added[~np.isin(added, self.references)][:count]
        columns = self.kernel(self.batch, self.batch.loose(added))
        self.centre = np.concatenate([self.centre, columns.mean(0)])
        self.design = np.hstack([self.design, columns - columns.mean(0)])
        self.references = np.concatenate([self.references, added])
        self.coefficients = np.pad(self.coefficients, ((0, len(added)), (0, 0)))
        self._inverted = None

    def learn(self, targets: Array, weights: Array) -> None:
        """Raise the objective (eq. 11) for soft targets (N, K), by bounded Newton steps with momentum."""
        if self.growth and self.coefficients.size:
            self._grow(targets, self.growth)
        # Leaving out the rows that have no weight is worth a copy only if they are many.
        rows = np.flatnonzero(weights) if np.count_nonzero(weights) < 0.75 * len(weights) else slice(None)
        design, targets, weights = self.design[rows], targets[rows], weights[rows].astype(np.float32)
        if len(self.classes):
            targets = np.hstack([targets, targets @ one_hot(self.classes, self.classes.max() + 1)])
        if not self.coefficients.size:
            prior = (weights @ targets + 0.5) / (weights.sum() + 1)
            self.coefficients = np.zeros((len(self.references), targets.shape[1]), np.float32)
            self.bias = np.log(prior / (1 - prior))
        penalty = self._penalty()
        mean = weights @ design / weights.sum()
        inverse = self._inverse(design, weights, mean, penalty)
        best = ahead = np.vstack([self.coefficients, self.bias])
        for step in range(self.steps):
            slope = gradient(design, penalty, ahead, targets, weights)
            change = inverse @ (slope[:-1] - np.outer(mean, slope[-1]))
            moved = ahead + np.vstack([change, 4 * slope[-1] / weights.sum() - mean @ change])
            best, ahead = moved, moved + step / (step + 3) * (moved - best)
        self.coefficients, self.bias = best[:-1], best[-1]
        self.logits = self.design @ self.coefficients + self.bias

    def _penalty(self) -> Array:
        return self.regularisation * (self.design[self.references] + self.centre)

    def _inverse(self, design: Array, weights: Array, mean: Array, penalty: Array) -> Array:
        if self._inverted is None or not np.array_equal(self._inverted[0], weights):
            weighted = design - mean
            weighted *= np.sqrt(weights / 4)[:, None]
            hessian = weighted.T @ weighted + penalty
            hessian[np.diag_indices_from(hessian)] += 2e-5 * np.trace(hessian) / len(hessian) ** 0.5 + 1e-6
            self._inverted = weights, positive_inverse(hessian)
        return self._inverted[1]

    def scores(self) -> Array:
        """The appearance term of the batch while training: f, plus log n_k if normalised."""
        if self.normalised:
            return self.logits + self._log_norms()
        return _by_topic(self.logits * self._gain(), self.classes)

    def _gain(self) -> float:
        """Few labels give timid logits, which the other factors would overrule."""
        rivals = self.logits[:: len(self.logits) // 2000 + 1, len(self.classes) :]
        if not self.margin or rivals.shape[1] < 2:
            return 1.0
        ranked = np.sort(rivals, axis=1)
        return min(self.margin / (float((ranked[:, -1] - ranked[:, -2]).mean()) + 1e-6), 10.0)

    def bound(self) -> float:
        """What the appearance adds to the variational bound beyond Σ φ × scores."""
        size = np.sum(self.coefficients * (self._penalty() @ self.coefficients), dtype=np.float64)
        return float(-softplus(self.logits).sum(dtype=np.float64) - size / 2)

    def _log_norms(self) -> Array:
        return -np.log(sigmoid(self.logits).sum(0) + 1e-6)

    def result(self) -> Klr:
        norms = self._log_norms() if self.normalised else np.zeros(0, np.float32)
        training = self.batch.loose(np.arange(len(self.batch) if self.normalised else 0))
        bias, gain = self.bias - self.centre @ self.coefficients, self._gain()
        return self.kind(
            self.kernel,
            self.batch.loose(self.references),
            self.coefficients * gain,
            bias * gain,
            norms,
            training,
            self.classes,
        )


def _by_topic(logits: Array, owners: Array) -> Array:
    """(N, K) from the topics' logits, followed by the classes' if there are `owners`."""
    return nested(logits[:, len(owners) :], logits[:, : len(owners)], owners) if len(owners) else logits


def gradient(design: Array, penalty: Array, parameters: Array, targets: Array, weights: Array) -> Array:
    """Of Σ w (φ f − softplus f) − ½ aᵀ penalty a, for `parameters` (S + 1, K) whose last row is the bias."""
    slope = np.vstack([-(penalty @ parameters[:-1]), np.zeros_like(parameters[-1])])
    for start in range(0, len(design), _CHUNK):
        rows = slice(start, start + _CHUNK)
        errors = (targets[rows] - sigmoid(design[rows] @ parameters[:-1] + parameters[-1])) * weights[
            rows, None
        ]
        slope += np.vstack([design[rows].T @ errors, errors.sum(0)])
    return slope


def _references(start: FitStart, kernel: Kernel) -> Array:
    """The regions nearest to k-means centres, which crowd where the labels are. Many labels earn more."""
    earned = 0 if start.recipe.growth else min(start.painted // 7, _MOST_REFERENCES * start.space.appetite)
    count = max(start.recipe.references, earned)
    rows = draw(start.weights + 0.3 * start.weights.mean(), 5 * count, start.rng)
    scales = kernel.space.scales(None if kernel.intersection else kernel.weights)
    points = start.batch.points[rows] * scales
    centres, _ = k_means(points, np.ones(len(rows)), count, start.rng, steps=2)
    return rows[np.unique(nearest(centres, points))]
