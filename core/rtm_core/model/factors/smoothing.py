"""Sharing appearance evidence among the regions of one image that look alike.

The papers' 20 to 40 regions each hold enough pixels to be judged alone. Fine regions do not.
"""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.recipe import Smoothing
from rtm_core.model.space import Space
from rtm_core.numerics import gaussian, softmax, spread


def smooth(batch: Batch, space: Space, scores: Array, how: Smoothing) -> Array:
    """Diffuse scores (N, K) across weak borders. A spot or a line within strong ones keeps its own."""
    points = _weighted(batch, space, how.edge_weights)
    steps = points[batch.pairs[:, 0]] - points[batch.pairs[:, 1]]
    graph = batch.graph(batch.borders * np.exp(-np.minimum(np.einsum("ij,ij->i", steps, steps), 25)))
    openness = graph @ np.ones(len(batch), np.float32)
    listening = ((1 - how.kept) / (openness + how.insulation * np.sqrt(batch.sizes, dtype=np.float32)))[
        :, None
    ]
    kept, smoothed = (1 - listening * openness[:, None]) * scores, scores
    for _ in range(how.steps):
        smoothed = kept + listening * (graph @ smoothed)
    return smoothed


def own_look(batch: Batch, space: Space, scores: Array, how: Smoothing) -> Array:
    """What one document's own colours and textures say (N, K), once fitted to its current labelling."""
    points = _weighted(batch, space, how.look_weights)
    rows = spread(len(batch), how.look_references)
    design = gaussian(points, points[rows])
    hessian = (design.T @ design + how.look_ridge * len(batch) * design[rows]).astype(np.float64)
    hessian[np.diag_indices_from(hessian)] += 1e-5 * np.trace(hessian)
    coefficients = np.linalg.solve(hessian, design.T @ softmax(how.sharpness * scores))
    return design @ (how.look_gain * coefficients).astype(np.float32)


def _weighted(batch: Batch, space: Space, weights: dict[str, float]) -> Array:
    scales = space.scales(weights)
    return batch.points[:, scales > 0] * scales[scales > 0]
