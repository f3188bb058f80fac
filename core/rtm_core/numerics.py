"""Small array operations that features and models share."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from rtm_core.arrays import Array

T = TypeVar("T")
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def softmax(scores: Array) -> Array:
    shifted = np.exp(scores - scores.max(1, keepdims=True))
    return shifted / shifted.sum(1, keepdims=True)


def log_sum_exp(scores: Array) -> Array:
    top = scores.max(1)
    return top + np.log(np.exp(scores - top[:, None]).sum(1))


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def softplus(logits: Array) -> Array:
    return np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + np.float32(1e-12))[..., None]


def one_hot(columns: Array, width: int) -> Array:
    return (columns[:, None] == np.arange(width)).astype(np.float32)


def nearest(points: Array, centres: Array) -> Array:
    """The index of each point's nearest centre."""
    closeness = points @ centres.T
    closeness -= 0.5 * np.einsum("ij,ij->i", centres, centres)
    return closeness.argmax(1)


def k_means(
    points: Array, weights: Array, count: int, rng: np.random.Generator, steps: int = 8
) -> tuple[Array, Array]:
    """At most `count` centres, none empty, and each point's centre."""
    centres = points[
        rng.choice(len(points), min(count, len(points)), replace=False, p=weights / weights.sum())
    ]
    for _ in range(steps):
        _, members = np.unique(nearest(points, centres), return_inverse=True)
        centres = member_means(points, weights, members)
    return centres, members


def member_means(points: Array, weights: Array, members: Array) -> Array:
    from scipy.sparse import csr_array

    shares = (weights / np.bincount(members, weights)[members]).astype(np.float32)
    return csr_array((shares, (members, np.arange(len(points))))) @ points


def positive_inverse(matrix: Array) -> Array:
    """The inverse of a positive definite matrix, in its own precision; several times faster than `inv`."""
    from scipy.linalg import cholesky, get_lapack_funcs

    (invert,) = get_lapack_funcs(("potri",), (matrix,))
    upper, _ = invert(cholesky(matrix, check_finite=False), overwrite_c=True)
    return upper + np.triu(upper, 1).T


def draw(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` indices, drawn without replacement in proportion to positive weights."""
    return np.argsort(rng.exponential(size=len(weights)) / weights)[:count]


def spread(total: int, count: int) -> Array:
    """Up to `count` indices below `total`, evenly spaced."""
    count = min(count, total)
    return ((np.arange(count) + 0.5) * total / max(count, 1)).astype(np.int64)


def gaussian(these: Array, those: Array) -> Array:
    """exp(−‖x − y‖²) for every pair of rows, from one matrix product."""

    def lengths(rows: Array) -> tuple[Array, Array]:
        return -np.einsum("ij,ij->i", rows, rows), np.ones(len(rows), np.float32)

    exponents = (
        np.column_stack([these, *lengths(these)]) @ np.column_stack([2 * those, *lengths(those)[::-1]]).T
    )
    # The floor keeps denormal numbers, which are a hundred times slower, out of later products.
    return np.exp(np.maximum(exponents, -25, out=exponents), out=exponents)


def spread_over(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` of the items, evenly spaced."""
    return [items[index] for index in spread(len(items), count)]


def interleaved(items: Sequence[T]) -> list[T]:
    """Reorder so that the first few items, however many are taken, are spread evenly over all."""
    return [items[index] for index in np.argsort(np.arange(len(items)) * _GOLDEN_RATIO % 1)]
