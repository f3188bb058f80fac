"""Reading part of an image at another resolution."""

import math
from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window

_STRIP_PIXELS = 2**22
"""About the most that are held at full resolution at once."""
_OPENCV_CHANNELS = 4
"""The most that OpenCV averages by area."""


def read_reduced(source: ImageSource, plane: int, window: Window, shape: tuple[int, int]) -> Array:
    """`source.read`, resampled to `shape`, from the coarsest level of a pyramid that is fine enough."""
    shapes, wanted = source.stored.shapes, shape[1] / window.shape[1] * source.shape[1]
    level = max((level for level, own in enumerate(shapes) if own[1] >= int(wanted)), default=0)
    down, across = (own / full for own, full in zip(shapes[level], source.shape, strict=True))
    top, left = int(window.top * down), int(window.left * across)
    bottom, right = max(round(window.bottom * down), top + 1), max(round(window.right * across), left + 1)
    return resampled(
        lambda part: source.scale(source.stored.read(plane, part, level)),
        Window(top, left, bottom, right),
        shape,
    )


def resampled(read: Callable[[Window], Array], window: Window, shape: tuple[int, int]) -> Array:
    """What `read` gives over a window, float32 (h, w, C), brought to `shape`. It is NaN where all was."""
    if window.shape == shape:
        return read(window)
    strips = min(math.ceil(math.prod(window.shape) / _STRIP_PIXELS), shape[0])
    rows = np.linspace(0, shape[0], strips + 1).round().astype(int).tolist()
    parts = []
    for start, stop in pairwise(rows):
        top, bottom = (window.top + round(row * window.shape[0] / shape[0]) for row in (start, stop))
        parts.append(_resized(read(Window(top, window.left, bottom, window.right)), stop - start, shape[1]))
    return np.concatenate(parts)


def _resized(pixels: Array, height: int, width: int) -> Array:
    method = cv2.INTER_AREA if width < pixels.shape[1] else cv2.INTER_LINEAR

    def resize(values: Array) -> Array:
        starts = range(0, values.shape[2], _OPENCV_CHANNELS)
        parts = (values[..., start : start + _OPENCV_CHANNELS] for start in starts)
        return np.dstack([cv2.resize(part, (width, height), interpolation=method) for part in parts])

    result = resize(pixels)
    if np.isnan(result).any():
        present = resize((~np.isnan(pixels[..., :1])).astype(np.float32))
        result = resize(np.nan_to_num(pixels)) / np.where(present > 0, present, np.float32("nan"))
    return result
