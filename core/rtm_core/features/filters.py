"""A filter bank over a Gaussian pyramid, averaged in each region."""

import cv2
import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.features.channels import Views, each_channel
from rtm_core.regions.pooling import grid_means, region_means

_TEXTURE_PLANES = 8
_LEVELS = 6
_TEXTURE_LEVELS = 4
_RELIEF_FLOOR = 0.6
"""On Lab's scale. It keeps the noise of a flat ground from looking like relief."""
_POOLED_FROM = 2
"""Coarser responses are gathered on this level's grid, a quarter of the image's side."""


def filter_bank(views: Views, regions: Array) -> Arrays:
    """Describe each region by the smoothed planes; texture is measured on the first few.

    colour    the planes at three scales
    relative  the same, less their mean over the image
    contrast  differences between successive scales: spots and ridges, with their sign
    texture   edge strength and elongation, in the region and around it, at four scales
    """
    pyramid, count = [views.planes], int(regions.max()) + 1
    texture_planes = 1 if views.is_picture else min(views.planes.shape[2], _TEXTURE_PLANES)
    for _ in range(_LEVELS - 1):
        pyramid.append(each_channel(cv2.pyrDown, pyramid[-1]))
    levels = np.split(_pool(pyramid, regions, count), _LEVELS, axis=1)
    colour = np.hstack(levels[::2])
    responses = [
        response
        for level in pyramid[:_TEXTURE_LEVELS]
        for channel in range(texture_planes)
        for response in _texture(np.ascontiguousarray(level[..., channel]))
    ]
    mean = np.average(colour, axis=0, weights=np.bincount(regions.ravel() + 1)[1:]) if count else 0
    return {
        "colour": colour,
        "relative": colour - np.float32(mean),
        "contrast": np.hstack(levels[:-1]) - np.hstack(levels[1:]),
        "texture": np.sqrt(np.maximum(_pool(responses, regions, count), 0)),
    }


def relief(bank: Arrays) -> Array:
    """Whether a region stands out from wide surroundings, and which way, however faintly.

    Differences are divided by their own size and the edges around, so a dim cell is like a bright one.
    """
    contrast, texture = bank["contrast"], bank["texture"]
    steps = contrast.reshape(len(contrast), _LEVELS - 1, contrast.shape[1] // (_LEVELS - 1))
    heights = np.hstack(list(steps.cumsum(1).swapaxes(0, 1)[2:]))
    edges = np.split(texture, _TEXTURE_LEVELS, axis=1)[-1][:, 2::4].mean(1, keepdims=True)
    return heights / (np.linalg.norm(heights, axis=1, keepdims=True) + _RELIEF_FLOOR * (1 + edges))


def _texture(plane: Array) -> tuple[Array, Array]:
    dx, dy, dxx, dyy, dxy = (
        cv2.Sobel(plane, -1, *order) for order in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
    )
    edges = np.sqrt(dx * dx + dy * dy)  # cv2.magnitude rounds differently with the alignment in memory.
    energies = cv2.merge([edges, cv2.absdiff(dxx, -dyy)])
    return cv2.merge([edges, np.sqrt((dxx - dyy) ** 2 + 4 * dxy * dxy)]), cv2.pyrDown(cv2.pyrDown(energies))


def _pool(responses: list[Array], regions: Array, count: int) -> Array:
    """Region means of responses at any pyramid levels, side by side in the order given."""
    height, width = regions.shape
    small = (-(-width // 2**_POOLED_FROM), -(-height // 2**_POOLED_FROM))
    coarse = [index for index, response in enumerate(responses) if response.shape[1::-1] <= small]
    stack = np.dstack([each_channel(cv2.resize, responses[index], small) for index in coarse])
    ends = np.cumsum([responses[index].shape[2] for index in coarse])
    pooled = dict(zip(coarse, np.split(grid_means(regions, count, stack), ends[:-1], axis=1), strict=True))
    for index, response in enumerate(responses):
        if index not in pooled:
            if response.shape[:2] != regions.shape:
                response = each_channel(cv2.resize, response, (width, height))
            pooled[index] = region_means(regions, count, response)
    return np.hstack([pooled[index] for index in range(len(responses))])
