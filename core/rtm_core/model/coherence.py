"""Sharing appearance evidence among the regions of one image that look alike.

The papers' 20 to 40 regions each hold enough pixels to be judged alone. Fine regions do not.
"""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch, rows_to_one
from rtm_core.model.kernels import gaussian
from rtm_core.model.numerics import one_hot, softmax, spread
from rtm_core.model.space import Space

T = dict(
    edge={"colour": 3.0, "contrast": 2.5, "deep": 0.0},
    steps=8,
    keep=0.1,
    own={"colour": 0.3, "contrast": 0.3, "texture": 0.3},
    gain=2.0,
    lam=3.0,
    leak=0.3,
    nw=0.0, nww={"deep":4,"colour":.6,"contrast":.6,"texture":.6}, pos=0.0, sharp=3,
)


def smooth(batch: Batch, space: Space, scores: Array) -> Array:
    """Diffuse scores (N, K) across weak borders."""
    scales = space.scales(T["edge"])
    points = batch.points[:, scales > 0] * scales[scales > 0]
    steps = points[batch.pairs[:, 0]] - points[batch.pairs[:, 1]]
    distances = np.einsum("ij,ij->i", steps, steps)
    graph = batch.graph(batch.borders * np.exp(-np.minimum(distances, 25)))
    degree = graph.sum(1)
    pull = ((1 - T["keep"]) * degree / (degree + T["leak"] * np.sqrt(batch.sizes) + 1e-20)).astype(
        np.float32
    )[:, None]
    walk, kept, smoothed = rows_to_one(graph), (1 - pull) * scores, scores
    for _ in range(T["steps"]):
        smoothed = kept + pull * (walk @ smoothed)
    return smoothed


def own_look(batch: Batch, space: Space, scores: Array) -> Array:
    """What one document's own colours and textures say (N, K), once fitted to its current labelling."""
    scales = space.scales(T["own"])
    points = batch.points[:, scales > 0] * scales[scales > 0]
    rows = spread(len(batch), 128)
    design = gaussian(points, points[rows])
    hessian = (design.T @ design + T["lam"] * len(batch) / 1000 * design[rows]).astype(np.float64)
    hessian[np.diag_indices_from(hessian)] += 1e-5 * np.trace(hessian)
    return T["gain"] * design @ np.linalg.solve(hessian, design.T @ softmax(T["sharp"] * scores)).astype(np.float32)
