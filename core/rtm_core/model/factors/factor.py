"""The interface of the terms that depend on other regions' topics."""

from abc import ABC, abstractmethod
from typing import ClassVar

from rtm_core.arrays import Array, Arrays
from rtm_core.model.batch import Batch
from rtm_core.model.recipe import Recipe


class Factor(ABC):
    """One such term over one batch, with its variational parameters."""

    shown_as: ClassVar[str]
    """The bar of the inspector that it is added to: a key of `Inference.terms`."""

    def __init__(self, batch: Batch, recipe: Recipe, learned: Arrays, prior_rows: Array) -> None:
        """`learned` holds what `learn` gave. `prior_rows` (D,) is 0 for an image, 1 + its category's
        index if it has one, and −1 for a document that is not an image.
        """
        self.batch, self.weight = batch, self.weight_in(recipe)

    @staticmethod
    @abstractmethod
    def weight_in(recipe: Recipe) -> float:
        """What the term is multiplied by. 0 leaves the factor out."""

    @staticmethod
    def first_parameters(batch: Batch, posterior: Array, prior_rows: Array) -> Arrays:
        """The parameters to start learning from, by names that no other factor uses."""
        return {}

    @abstractmethod
    def update(self, posterior: Array) -> Array:
        """Update the variational parameters from φ (N, K), and give the log term (N, K)."""

    @abstractmethod
    def bound(self, posterior: Array) -> Array:
        """(D,) what the factor adds to each document's bound, beyond Σ φ × term."""

    def learn(self, posterior: Array) -> Arrays:
        """The M-step. Gives the new parameters, which are saved with the model."""
        return {}
