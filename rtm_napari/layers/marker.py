"""A ring round the place that the user was sent to."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_napari.layers.shelf import label_colors

if TYPE_CHECKING:
    from rtm_napari.controller.controller import Controller

LAYER = "Look here"
_SHARE_OF_SCREEN = 0.05


def mark(controller: Controller, position: tuple[float, float] | None) -> None:
    """Ring a pixel of the open plane, or with None remove the ring."""
    if position is None:
        controller.canvas.overlays.conceal(LAYER)
        return
    place = controller.image, controller.plane
    radius = max(4.0, _SHARE_OF_SCREEN * max(controller.canvas.seen().shape))

    def ring(snapshot: object, image: str, plane: int, window: Window) -> Array | None:
        if (image, plane) != place:
            return None
        rows, columns = np.ogrid[window.slices]
        outside = (np.hypot(rows - position[0], columns - position[1]) - radius) / max(1, radius / 10)
        # White inside black shows on any image.
        return np.select([outside < 0, outside < 1, outside < 2], [0, 1, 2]).astype(np.uint8)

    controller.show_overlay(LAYER, ring, opacity=1.0, colormap=label_colors({1: "#ffffff", 2: "#000000"}))
