"""Objects as COCO and YOLO describe them: by one ring of points each, which pycocotools fills exactly."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import shapely

from rtm_core.arrays import Array


class Outlined(NamedTuple):
    """One object of a plane."""

    class_id: int
    outline: Any
    """A shapely polygon, or several in one, along the edges of its pixels."""


def one_ring(polygon: Any) -> Array:
    """(N, 2) whole x and y. Neither format knows holes, so a cut of no width leads up from each."""
    outer, *holes = (
        shapely.get_coordinates(r).astype(int) for r in shapely.get_rings(shapely.orient_polygons(polygon))
    )
    holes = [_from_top_left(hole) for hole in holes]
    for hole in sorted(holes, key=lambda hole: hole[0, 1]):
        (x, y), (xs, ys) = hole[0], outer.T
        spans = (np.minimum(xs[:-1], xs[1:]) <= x) & (x < np.maximum(xs[:-1], xs[1:])) & (ys[:-1] < y)
        edge = int(np.where(spans, ys[:-1], -1).argmax())
        above = [[x, ys[edge]]]
        outer = np.concatenate([outer[: edge + 1], above, hole, above, outer[edge + 1 :]])
    return outer[:-1][np.diff(outer, axis=0).any(1)]


def _from_top_left(ring: Array) -> Array:
    first = np.lexsort(ring[:-1].T)[0]
    return np.concatenate([ring[first:-1], ring[: first + 1]])


def coco_annotation(item: Outlined) -> dict[str, Any]:
    """All but its ids."""
    left, top, right, bottom = map(int, item.outline.bounds)
    return {
        "category_id": item.class_id,
        "segmentation": [one_ring(part).ravel().tolist() for part in shapely.get_parts(item.outline)],
        "area": int(item.outline.area),
        "bbox": [left, top, right - left, bottom - top],
        "iscrowd": 0,
    }


def yolo_text(objects: Iterable[Outlined], class_ids: list[int], shape: tuple[int, int]) -> str:
    """A line for each polygon: its class's place in `class_ids`, then x and y as shares of the image."""
    return "".join(
        f"{class_ids.index(item.class_id)} "
        + " ".join(f"{share:.6f}" for share in (one_ring(part) / shape[::-1]).ravel().tolist())
        + "\n"
        for item in objects
        for part in shapely.get_parts(item.outline)
    )
