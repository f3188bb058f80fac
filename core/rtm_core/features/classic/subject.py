"""Telling a photograph's subject from its backdrop, in collections whose images are framed around one.

Colour and texture alone cannot say that a white horse and a black one are the same kind of thing.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.numerics import gaussian, spread
from rtm_core.regions.table import RegionTable

_SIDE = 24
_MARGIN = 5
_FEWEST_IMAGES = 8
_STANDARD_ERRORS = 3
_REFERENCES = 256
_REACH = 0.4
"""How far from the middle a subject is expected, as a share of the image's side."""
_SHARPNESS = 3
_LIGHTNESS = 0.5


def central_detail(pixels: Array) -> float:
    """How much more coarse detail the middle of an image has than its margin, in standard deviations."""
    small = cv2.resize(np.nan_to_num(pixels.mean(2)), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    edges = np.hypot(*np.gradient(small))
    middle = np.pad(np.ones((_SIDE - 2 * _MARGIN,) * 2, bool), _MARGIN)
    return float((edges[middle].mean() - edges[~middle].mean()) / (edges.std() + 1e-6))


def are_framed(details: Sequence[float]) -> bool:
    """Whether images of this `central_detail` have a subject in the middle, as micrographs do not."""
    count = len(details)
    return count >= _FEWEST_IMAGES and bool(
        np.mean(details) * count**0.5 > _STANDARD_ERRORS * np.std(details)
    )


def subject_share(colours: Array, table: RegionTable) -> Array:
    """(R, 1) in 0..1: high for a region near the middle whose colour (R, C) is rare towards the margin."""
    sizes, centres = table.sizes, table.centres
    if not len(sizes):
        return np.zeros((0, 1), np.float32)
    colours = np.hstack([colours[:, :1] * _LIGHTNESS, colours[:, 1:]])
    points = _SHARPNESS * (colours - colours.mean(0)) / np.sqrt(colours.var(0).sum() + 1)
    rows = spread(len(points), _REFERENCES)
    alike = gaussian(points, points[rows]) * sizes[rows].astype(np.float32)
    alike /= alike.sum(1, keepdims=True)
    share = central = np.exp(-(((centres - 0.5) / _REACH) ** 4).sum(1))
    for _ in range(2):
        odds = central * (alike @ share[rows] / (np.average(share, weights=sizes) + 1e-6)) ** 2
        share = odds / (1 + odds)
    return share[:, None].astype(np.float32)
