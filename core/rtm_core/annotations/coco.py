"""COCO's JSON files, with polygons or run lengths. Polygons are filled by pycocotools."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rtm_core.annotations.shapes import Drawing, Figure, Label, Shape, check_fit, largest_first, points_of
from rtm_core.annotations.tool_lists import color_of
from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window

MAX_PIXELS = 2**31
"""COCO's run lengths have 32 bits."""
STACK, PLANE = "stack", "plane"
"""Further keys of an image in our own training sets, if it is one plane of a stack."""


def read_coco(path: Path, content: dict[str, Any]) -> list[Drawing]:
    labels = {
        _key(each["id"]): Label(str(each["name"] or ""), _number(each["id"]), color_of(each.get("color")))
        for each in content["categories"]
    }
    by_image = defaultdict(list)
    for annotation in content["annotations"]:
        by_image[_key(annotation["image_id"])].append(annotation)

    def shapes(entry: dict[str, Any], plane: int, image: ImageSource) -> list[Shape]:
        check_fit(path, image, entry.get("height"), entry.get("width"), stack=STACK in entry)
        if image.shape[0] * image.shape[1] >= MAX_PIXELS:
            raise RtmError(f"{image.path.name} has more pixels than {path} can describe. Import GeoJSON.")
        annotations = by_image[_key(entry["id"])]
        if annotations and not any(each.get("segmentation") for each in annotations):
            raise RtmError(
                f"{path} has no outlines for {image.path.name}, only boxes or references to other files. "
                "Export it with segmentations, or import the masks."
            )
        planes = range(image.planes)[plane:][:1]
        return largest_first(
            Shape(_label(labels, each), figure, planes)
            for each in annotations
            for figure in _figures(each.get("segmentation") or [], *image.shape)
        )

    def drawing(entry: dict[str, Any]) -> Drawing:
        own = Drawing(path, partial(shapes, entry, 0), str(entry["file_name"]), shared=True)
        if STACK not in entry:
            return own
        plane = int(entry.get(PLANE, 0))
        in_stack = replace(own, shapes=partial(shapes, entry, plane), image=str(entry[STACK]), plane=plane)
        return replace(own, in_stack=in_stack)

    return list(map(drawing, content["images"]))


def _key(id: Any) -> str:
    """The same for 3, 3.0 and "3"."""
    return str(id).removesuffix(".0")


def _number(id: Any) -> int | None:
    return int(_key(id)) if _key(id).isdecimal() else None


def _label(labels: dict[str, Label], annotation: dict[str, Any]) -> Label:
    if (id := _key(annotation["category_id"])) not in labels:
        raise ValueError(f"the category {id} is used but not listed")
    return labels[id]


def _figures(segmentation: Any, height: int, width: int) -> Iterator[Figure]:
    from pycocotools.mask import frPyObjects, merge

    if isinstance(segmentation, list):
        given = segmentation if segmentation and isinstance(segmentation[0], list) else [segmentation]
        rings = [points_of(np.reshape(ring, (-1, 2))) for ring in given if np.size(ring) >= 6]
        if not rings:
            return
        # pycocotools holds every step along an outline in memory, also outside the image.
        if any(np.abs(ring).max() > 10 * max(height, width) for ring in rings):
            raise ValueError("a polygon lies far outside its image")
        segmentation = merge(frPyObjects([ring.ravel().tolist() for ring in rings], height, width))
    counts = segmentation["counts"]
    runs = np.array(counts if isinstance(counts, list) else _runs(counts), np.int64)
    if list(segmentation["size"]) != [height, width] or runs.sum() != height * width or runs.min() < 0:
        raise ValueError(f"some run lengths do not add up to {height} × {width} pixels")
    if runs[1::2].any():
        yield _run_figure(runs.cumsum(), height)


def _runs(text: str | bytes) -> list[int]:
    """The lengths in COCO's compressed form.

    pycocotools only decodes it to an array of the whole image, and does not notice if it is cut short.
    """
    runs: list[int] = []
    value = shift = 0
    for byte in text.encode("ascii") if isinstance(text, str) else text:
        bits = byte - ord("0")
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32 or shift > 35:
            value -= (bits & 16) << shift - 4
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _run_figure(ends: Array, height: int) -> Figure:
    """Runs go down the columns, and start outside the object."""
    last = ends[1::2] - 1
    (left, top), (right, bottom) = np.divmod(ends[::2][: len(last)], height), np.divmod(last, height)
    rows = (0, height) if (left != right).any() else (int(top.min()), int(bottom.max()) + 1)

    def covers(window: Window) -> Array:
        rows, columns = np.ogrid[window.slices]
        return (np.searchsorted(ends, (columns * height + rows).T, "right") % 2 == 1).T

    return Figure(Window(rows[0], int(left.min()), rows[1], int(right.max()) + 1), covers)
