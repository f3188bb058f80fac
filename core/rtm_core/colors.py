"""Colours for topics and classes."""

import colorsys
from collections.abc import Iterable
from functools import cache

import numpy as np

from rtm_core.arrays import Array

_FIRST = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#7a3fd1", "#f0e442", "#d55e00", "#56b4e9")
"""Seven that colour-blind readers tell apart (Okabe and Ito), and a violet. The second blue is last."""


def rgb(color: str) -> tuple[int, int, int]:
    """The bytes of "#rrggbb"."""
    red, green, blue = bytes.fromhex(color[1:])
    return red, green, blue


def lab(colors: Iterable[str]) -> Array:
    """(N, 3) CIE Lab coordinates, in which distance follows how different colours look."""
    import cv2

    pixels = np.array([[rgb(color) for color in colors]], np.float32) / 255
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab)[0]


@cache
def palette() -> tuple[str, ...]:
    """Over 500 colours, each as far as can be from those before it. None is near black or white."""
    grid = [
        colorsys.hsv_to_rgb(hue / 36, saturation, value)
        for hue in range(36)
        for saturation in (0.25, 0.5, 0.75, 1.0)
        for value in (0.45, 0.63, 0.82, 1.0)
    ]
    colors = [*_FIRST, *("#" + bytes(round(255 * part) for part in color).hex() for color in grid)]
    points = lab(colors)
    nearest = np.full(len(colors), np.inf)
    order: list[int] = []
    for step in range(len(colors)):
        order.append(step if step < len(_FIRST) else int(nearest.argmax()))
        nearest = np.minimum(nearest, np.linalg.norm(points - points[order[-1]], axis=1))
    return tuple(colors[index] for index in order)


def next_color(taken: Iterable[str]) -> str:
    """The first colour of the palette that is not taken."""
    used = set(taken)
    return next(color for color in palette() if color not in used)
