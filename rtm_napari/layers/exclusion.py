"""Leaving an area of an image out, drawn with napari's shapes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Layer, Shapes

from rtm_core import RtmError
from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_core.progress import Progress
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.layers.frames import Frame

if TYPE_CHECKING:
    from rtm_core import Project

_ELLIPSE_CORNERS = 90


def start_drawing(controller: Controller) -> Shapes:
    layer = controller.viewer.add_shapes(name="Area to exclude", edge_color="red", face_color="#ff000055")
    if (image := Canvas.of(controller).shelf.reference) is not None:
        layer.units = image.units[-2:]
    layer.mode = "add_polygon_lasso"
    return layer


def exclude_shapes(controller: Controller, shapes: Shapes) -> None:
    """Exclude what the shapes cover, in every plane of the open image."""
    name, image = controller.image, Canvas.of(controller).shelf.reference
    if name is None or image is None:
        return
    outlines = [
        _in_image(_ellipse(corners) if kind == "ellipse" else corners, shapes, image)
        for corners, kind in zip(shapes.data, shapes.shape_type, strict=True)
        if len(corners) > 2
    ]
    if outlines:
        controller.change("Excluding", lambda project, progress: _write(project, name, outlines, progress))
    else:
        controller.report(RtmError("Nothing was excluded, as no area was drawn."))


def include_all(controller: Controller) -> None:
    if (name := controller.image) is not None:
        controller.change("Including", lambda project, progress: _write(project, name, [], progress))


def _ellipse(box: Array) -> Array:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS)[:, None]
    return box.mean(0) + (box[1] - box[0]) / 2 * np.cos(angles) + (box[3] - box[0]) / 2 * np.sin(angles)


def _in_image(corners: Array, shapes: Shapes, image: Layer) -> Array:
    leading = [0] * (image.ndim - 2)
    return np.array([image.world_to_data([*leading, *shapes.data_to_world(at)[-2:]])[-2:] for at in corners])


def _write(project: Project, name: str, outlines: list[Array], progress: Progress) -> None:
    """Add these outlines to an image's excluded area, or with none clear it."""
    import cv2

    def covered(block: Window) -> Array:
        mask = np.zeros(block.shape, np.uint8)
        for outline in outlines:
            cv2.fillPoly(mask, [np.round(outline - (block.top, block.left))[:, ::-1].astype(np.int32)], (1,))
        return mask > 0

    planes = project.source(name).planes
    blocks = list(Frame(name, (), Window.whole(project.shape(name))).blocks())
    with project.one_step("Exclude an area" if outlines else "Include all of an image"):
        for number, block in enumerate(blocks):
            mask = covered(block)
            for plane in range(planes if mask.any() or not outlines else 0):
                progress("Excluding", number * planes + plane, len(blocks) * planes)
                before = project.excluded(name, plane, block)
                after = before | mask if outlines else mask
                if (after != before).any():
                    project.exclude(name, after, plane, (block.top, block.left))
