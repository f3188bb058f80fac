"""What the look of a whole image says about its topics or its category."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.numerics import unit

_RIDGE = 0.1


@dataclass(frozen=True, eq=False)
class ImageRegression:
    """Kernel ridge regression from image descriptors: a spatial pyramid, or the backbone's summary."""

    centre: Array
    examples: Array
    coefficients: Array
    offset: Array

    @classmethod
    def fit(cls, images: Array, targets: Array) -> tuple[Self, Array]:
        """The regression for `targets` (D, K), and its prediction for each image when left out."""
        centre, offset = images.mean(0), targets.mean(0)
        examples = unit(images - centre)
        inverse = np.linalg.inv(_kernel(examples, examples) + _RIDGE * np.eye(len(images)))
        coefficients = inverse @ (targets - offset)
        held_out = targets - coefficients / np.diag(inverse)[:, None]
        return cls(centre, examples, coefficients.astype(np.float32), offset), held_out

    def predict(self, images: Array) -> Array:
        return _kernel(unit(images - self.centre), self.examples) @ self.coefficients + self.offset

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        return cls(**arrays) if arrays else None


def presence_term(presence: Array, least: float) -> Array:
    """A log term from the predicted chance that an image holds each topic."""
    return np.log(np.clip(presence, least, 1)).astype(np.float32)


def _kernel(these: Array, those: Array) -> Array:
    return np.exp(these @ those.T - 1)
