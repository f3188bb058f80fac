"""Pictures of an image under its mask."""

from collections.abc import Mapping

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.colors import rgb
from rtm_core.images.source import ImageSource
from rtm_core.images.viewing import to_rgb
from rtm_core.images.window import Window
from rtm_core.images.writing import Reader
from rtm_core.project.storage.legend_items import LegendItem

OPACITY = 0.4


def overlay_reader(source: ImageSource, ids: Reader, items: Mapping[int, LegendItem]) -> Reader:
    """Gives RGB: each class tinted, and solid along its edge. Pixels with no class stay as they are."""
    palette = np.zeros((max(items) + 1, 3), np.uint8)
    palette[list(items)] = [rgb(item.color) for item in items.values()]

    def read(plane: int, window: Window) -> Array:
        padded = window.padded(1, source.shape)
        inner = window.relative_to(padded).slices
        around = ids(plane, padded)
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        edge = cv2.morphologyEx(around, cv2.MORPH_GRADIENT, cross)[inner] > 0
        picture, tint = to_rgb(source.read(plane, window)), palette.take(around[inner], axis=0)
        blended = cv2.addWeighted(picture, 1 - OPACITY, tint, OPACITY, 0)
        blended[edge] = tint[edge]
        return np.where(around[inner][..., None] > 0, blended, picture)

    return read
