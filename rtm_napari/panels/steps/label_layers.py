"""Labels and Shapes layers that the user has in napari, as masks or outlines for the open image."""

from typing import Any

import numpy as np
from napari.layers import Labels, Layer, Shapes

from rtm_core import RtmError
from rtm_core.annotations import CLASS_COLUMNS, Outline
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas


def candidates(controller: Controller) -> list[Layer]:
    """The user's own Labels and Shapes layers, the topmost first."""
    shelf = Canvas.of(controller).shelf
    layers = reversed(controller.viewer.layers)
    return [layer for layer in layers if isinstance(layer, Labels | Shapes) and not shelf.holds(layer)]


def frozen_mask(layer: Labels) -> Any:
    """Its values, which the brush can no longer change. They are taken pixel for pixel."""
    data = layer.data[0] if layer.multiscale else layer.data
    return data.copy() if isinstance(data, np.ndarray) else data


def class_names(layer: Shapes) -> list[str] | None:
    """Each shape's class, if a column of the layer's features has them."""
    columns = {str(column).lower(): column for column in layer.features}
    column = next((columns[name] for name in CLASS_COLUMNS if name in columns), None)
    if column is None:
        return None
    values = layer.features[column]
    return ["" if blank else str(value) for value, blank in zip(values, values.isna(), strict=True)]


def outlines(controller: Controller, layer: Shapes, names: list[str]) -> list[Outline]:
    """The shapes from the bottom up, in the pixels of the open image where they are seen to lie.

    On a stack, those of a flat layer go to the plane that is shown.
    """
    image = Canvas.of(controller).shelf.reference
    if image is None or not layer.nshapes:
        raise RtmError(f"The layer {layer.name} has no shapes, or no image is shown. Draw some on an image.")
    shown = np.array(controller.viewer.dims.point, float)

    def in_image(point: Any) -> Any:
        world = shown.copy()
        world[-layer.ndim :] = layer.data_to_world(point)
        return image.world_to_data(world)

    # The transforms are affine, so a few points give the matrix for all.
    origin, *units = np.array([in_image(point) for point in np.eye(layer.ndim + 1, layer.ndim, -1)])
    matrix = np.array(units) - origin
    zoom = float(np.sqrt(abs(np.linalg.det(matrix[-2:, -2:]))))
    shapes = list(zip(names, layer.data, layer.shape_type, layer.edge_width, strict=True))
    return [
        Outline(name, np.round(points @ matrix + origin, 6), kind, width * zoom)
        for name, points, kind, width in (shapes[i] for i in np.argsort(layer.z_index, kind="stable"))
    ]
