"""Polygons that follow the edges of pixels exactly."""

import numpy as np
import shapely

from rtm_core.arrays import Array


def trace(objects: Array, top: int = 0) -> Array:
    """The polygon of each object 1..N in a map (H, W) of 4-connected objects, as (x, y + top).

    The borders between objects cut the plane into faces, and each face is one object or part of the 0s.
    """
    framed = np.pad(objects, 1)
    level = framed[1:, 1:-1] != framed[:-1, 1:-1]
    upright = framed[1:-1, 1:] != framed[1:-1, :-1]
    lines = np.concatenate([_segments(level, upright), _segments(upright.T, level.T)[..., ::-1]])
    lines[..., 1] += top
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(lines)))
    x, y = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
    polygons = np.empty(objects.max() + 1, object)
    polygons[objects[y - top, x]] = faces
    return polygons[1:]


def _segments(level: Array, upright: Array) -> Array:
    """(S, 2, 2) runs of level pixel edges (H + 1, W), cut wherever an upright one (H, W + 1) meets them."""
    uprights = np.pad(upright, ((1, 1), (0, 0)))
    corner = uprights[1:] | uprights[:-1]
    rows, starts = np.nonzero(level & corner[:, :-1])
    ends = np.nonzero(level & corner[:, 1:])[1] + 1
    return np.stack([starts, rows, ends, rows], axis=1).reshape(-1, 2, 2).astype(float)


def join(polygons: list[shapely.Polygon]) -> shapely.Polygon | shapely.MultiPolygon:
    """One object's outline from its pieces, which need not touch, without the vertices of the seams."""
    if len(polygons) == 1:
        return polygons[0]
    return shapely.simplify(shapely.union_all(polygons), 0, preserve_topology=False)
