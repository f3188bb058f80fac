"""labelme's JSON files. Shapes are drawn with Pillow, outline included, as labelme draws its own masks."""

import base64
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from rtm_core.annotations.shapes import Drawing, Figure, Label, Shape, box_around, check_fit, points_of
from rtm_core.arrays import Array
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window

LINE_WIDTH, POINT_RADIUS = 10, 5
"""labelme's own."""


def read_labelme(path: Path, content: dict[str, Any]) -> list[Drawing]:
    # The file may embed its photo, which must not stay in memory.
    drawn, size = content["shapes"], (content.get("imageHeight"), content.get("imageWidth"))

    def shapes(image: ImageSource) -> Iterator[Shape]:
        check_fit(path, image, *size)
        for shape in drawn:
            label = Label(str(shape["label"] or ""))
            if shape["points"]:
                yield from (Shape(label, figure) for figure in _figures(shape))

    return [Drawing(path, shapes, content.get("imagePath"))]


def _figures(shape: dict[str, Any]) -> list[Figure]:
    points = points_of(shape["points"])
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle":
            return [_drawn("polygon", points, outline=1)] if len(points) > 1 else []
        case "rectangle":
            return [_drawn("rectangle", np.array([points.min(0), points.max(0)]), outline=1)]
        case "circle":
            return [_disc(points[0], math.dist(points[0], points[1]))]
        case "point" | "points":
            return [_disc(point, POINT_RADIUS) for point in points]
        case "line" | "linestrip":
            return [_drawn("line", points, width=LINE_WIDTH)]
        case "mask":
            return [_bitmap(points, shape["mask"])]
        case other:
            raise ValueError(f"the shape type {other} is unknown")


def _disc(centre: Array, radius: float) -> Figure:
    return _drawn("ellipse", np.array([centre - radius, centre + radius]), outline=1)


def _drawn(method: str, points: Array, **style: int) -> Figure:
    box = box_around(points, LINE_WIDTH)
    # Pillow rounds towards 0, so a shift must not change the sign of any coordinate.
    top, left = max(box.top, 0), max(box.left, 0)

    def covers(window: Window) -> Array:
        canvas = Image.new("L", (window.right - left, window.bottom - top))
        getattr(ImageDraw.Draw(canvas), method)((points - (left, top)).ravel().tolist(), fill=1, **style)
        return np.asarray(canvas)[window.top - top :, window.left - left :] > 0

    return Figure(box, covers)


def _bitmap(corners: Array, encoded: str) -> Figure:
    left, top = corners[0].astype(int).tolist()
    content = base64.b64decode(encoded)

    def pixels() -> Array:
        with Image.open(io.BytesIO(content), formats=["PNG"]) as picture:
            return np.asarray(picture.convert("L")) > 0

    height, width = pixels().shape
    box = Window(top, left, top + height, left + width)
    return Figure(box, lambda window: pixels()[window.relative_to(box).slices])
