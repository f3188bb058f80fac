"""What is learned about descriptors: their main axes, and vocabularies of words."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.numerics import k_means, nearest

_EXAMPLES_PER_WORD = 12
_EXAMPLES_FOR_AXES = 8000
_CHUNK = 2**19
"""Distances computed at once: few enough to stay in the processor's cache."""


def fit_projection(examples: Array, width: int, whitening: float, rng: np.random.Generator) -> Array:
    """An affine map (d + 1, at most `width`) onto the main axes, each divided by a power of its spread."""
    examples = some_rows(examples, _EXAMPLES_FOR_AXES, rng)
    mean = examples.mean(0)
    centred = examples - mean
    basis = rng.standard_normal((len(mean), min(width + 16, len(mean))), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    reduced = centred @ basis
    variances, turns = (part[..., ::-1][..., :width] for part in np.linalg.eigh(reduced.T @ reduced))
    variances = np.maximum(variances / len(examples), 1e-3 * variances[0] / len(examples) + 1e-6)
    linear = basis @ turns / variances ** (whitening / 2)
    return np.vstack([linear, -mean @ linear]).astype(np.float32)


def project(values: Array, projection: Array) -> Array:
    """`values` (..., d) under an affine map (d + 1, e)."""
    flat = values.reshape(-1, values.shape[-1]) @ projection[:-1]
    flat += projection[-1]
    return flat.reshape(*values.shape[:-1], projection.shape[1])


def fit_vocabulary(examples: Array, words: int, rng: np.random.Generator) -> Array:
    """k-means centres (at most `words`, d); fewer if the examples are few."""
    examples = some_rows(examples, max(_EXAMPLES_PER_WORD * words, 4000), rng)
    count = min(words, len(examples) // _EXAMPLES_PER_WORD + 1)
    return k_means(examples, np.ones(len(examples)), count, rng, steps=5)[0]


def quantise(values: Array, vocabulary: Array) -> Array:
    """The word of each descriptor in `values` (..., d)."""
    flat, step = values.reshape(-1, values.shape[-1]), _CHUNK // len(vocabulary) + 1
    words = [nearest(flat[start : start + step], vocabulary) for start in range(0, len(flat) + 1, step)]
    return np.concatenate(words).reshape(values.shape[:-1])


def some_rows(examples: Array, count: int, rng: np.random.Generator) -> Array:
    return examples[rng.permutation(len(examples))[:count]]
