"""The interface of the models of how a region looks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.model.batch import Batch
from rtm_core.model.factors.kernels import Kernel
from rtm_core.model.recipe import Recipe
from rtm_core.model.space import Space


class FitStart(NamedTuple):
    """What an appearance is fitted to, whatever its targets come to be."""

    batch: Batch
    space: Space
    recipe: Recipe
    weights: Array
    """(N,) how much is known of each region."""
    painted: int
    """How many regions the user labelled."""
    latent: Array
    """(N,) the regions that no label bears on."""
    owners: Array
    """(K,) numbers from 0, equal for the topics of one class."""
    kernel: Kernel | None
    regularisation: float
    rng: np.random.Generator


class AppearanceFit(Protocol):
    """Fits an appearance to changing targets on one batch."""

    def learn(self, targets: Array, weights: Array) -> None:
        """Move towards soft targets (N, K), of which each counts by its weight (N,)."""

    def scores(self) -> Array:
        """(N, K) the appearance term of the batch."""

    def bound(self) -> float:
        """What the appearance adds to the variational bound beyond Σ φ × scores."""

    def result(self) -> "Appearance": ...


class Appearance(ABC):
    logits: ClassVar[bool] = False
    """Whether its scores are logits, which hold how common each topic is, and can be smoothed."""
    kernel: Kernel | None

    @staticmethod
    def first_kernel(space: Space, tiled: bool) -> Kernel | None:
        """The kernel that validation starts from, if it has one."""
        return None

    @classmethod
    @abstractmethod
    def fit(cls, start: FitStart) -> AppearanceFit: ...

    @abstractmethod
    def scores(self, batch: Batch) -> Array:
        """(N, K) log-appearance of each region under each topic."""

    @property
    def owners(self) -> Array | None:
        """(K,) numbers that are equal for the topics of one class, if it scores classes before topics."""
        return None

    def remembered(self) -> Batch | None:
        """Regions that stand for what it was trained on, if it keeps any."""
        return None

    def typicality(self, scores: Array) -> Array:
        """The scores, made comparable between regions."""
        return scores

    @abstractmethod
    def to_arrays(self) -> Arrays: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays, space: Space, recipe: Recipe, kernel: Mapping[str, float]) -> Self:
        """`kernel` holds the saved weights of its kernel."""
