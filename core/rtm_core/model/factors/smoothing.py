"""Sharing appearance evidence among the regions of one image that look alike.

The papers' 20 to 40 regions each hold enough pixels to be judged alone. Fine regions do not.
"""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.factors.kernels import gaussian
from rtm_core.model.space import Space
from rtm_core.numerics import softmax, spread

_EDGE_WEIGHTS = {"colour": 3.0, "contrast": 2.5}
_STEPS = 12
_KEPT = 0.06
"""The least share of its own score that a region keeps."""
_INSULATION = 0.2
"""A region whose weak borders add up to this share of its width listens half as much."""
_LOOK_WEIGHTS = {"colour": 0.3, "contrast": 0.3, "texture": 0.3}
_LOOK_REFERENCES = 128
_LOOK_RIDGE = 0.003
_LOOK_GAIN = 2.0
_SHARPNESS = 3


def smooth(batch: Batch, space: Space, scores: Array) -> Array:
    """Diffuse scores (N, K) across weak borders. A spot or a line within strong ones keeps its own."""
    points = _weighted(batch, space, _EDGE_WEIGHTS)
    steps = points[batch.pairs[:, 0]] - points[batch.pairs[:, 1]]
    graph = batch.graph(batch.borders * np.exp(-np.minimum(np.einsum("ij,ij->i", steps, steps), 25)))
    openness = graph @ np.ones(len(batch), np.float32)
    listening = ((1 - _KEPT) / (openness + _INSULATION * np.sqrt(batch.sizes, dtype=np.float32)))[:, None]
    kept, smoothed = (1 - listening * openness[:, None]) * scores, scores
    for _ in range(_STEPS):
        smoothed = kept + listening * (graph @ smoothed)
    return smoothed


def own_look(batch: Batch, space: Space, scores: Array) -> Array:
    """What one document's own colours and textures say (N, K), once fitted to its current labelling."""
    points = _weighted(batch, space, _LOOK_WEIGHTS)
    rows = spread(len(batch), _LOOK_REFERENCES)
    design = gaussian(points, points[rows])
    hessian = (design.T @ design + _LOOK_RIDGE * len(batch) * design[rows]).astype(np.float64)
    hessian[np.diag_indices_from(hessian)] += 1e-5 * np.trace(hessian)
    coefficients = np.linalg.solve(hessian, design.T @ softmax(_SHARPNESS * scores))
    return design @ (_LOOK_GAIN * coefficients).astype(np.float32)


def _weighted(batch: Batch, space: Space, weights: dict[str, float]) -> Array:
    scales = space.scales(weights)
    return batch.points[:, scales > 0] * scales[scales > 0]
