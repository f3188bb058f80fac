"""Outlines as GeoJSON, with the properties that QuPath imports and the CRS that a GIS reads."""

import itertools
import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import affine_transform

from rtm_core.atomic import atomic_write
from rtm_core.colors import rgb
from rtm_core.images.source import ImageSource
from rtm_core.objects import outlines
from rtm_core.objects.connected import Object
from rtm_core.project.storage.legend_items import LegendItem

PIECES = 32
"""Across an image. Within each, the ground under a pixel varies so evenly that its centre stands for it."""


@contextmanager
def outline_writer(
    path: Path, source: ImageSource, items: Mapping[int, LegendItem]
) -> Iterator[Callable[[int, int, Object], None]]:
    """Gives a function of an object's number (0 for a speck), plane and self, which writes it at once."""
    with atomic_write(path, durable=False) as temporary, temporary.open("w", encoding="ascii") as file:
        separators = itertools.chain(["\n"], itertools.repeat(",\n"))

        def write(number: int, plane: int, item: Object) -> None:
            feature = _feature(source, items[item.value], number, plane, item)
            file.write(next(separators) + json.dumps(feature, separators=(",", ":")))

        file.write(json.dumps(_header(source)).removesuffix("}") + ', "features": [')
        yield write
        file.write("\n]}\n")


def _header(source: ImageSource) -> dict[str, Any]:
    header: dict[str, Any] = {"type": "FeatureCollection"}
    if crs := source.calibration.crs:
        # GDAL, and so QGIS and geopandas, take WKT where there is no code.
        name = f"urn:ogc:def:crs:EPSG::{epsg}" if (epsg := source.calibration.epsg) else crs
        header["crs"] = {"type": "name", "properties": {"name": name}}
    if size := source.pixel_size:
        header["pixel_size"] = {"height": size[0], "width": size[1], "unit": source.unit}
    return header


def _feature(source: ImageSource, kind: LegendItem, number: int, plane: int, item: Object) -> dict[str, Any]:
    polygon = outlines.join(item.pieces)
    pixel_area = _mean_pixel_area(source, polygon)
    if transform := source.calibration.transform:
        a, b, c, d, e, f = transform
        polygon = affine_transform(polygon, (a, b, d, e, c, f))
    parts = [
        [(ring if transform else ring.astype(int)).tolist() for ring in map(shapely.get_coordinates, rings)]
        for rings in map(shapely.get_rings, shapely.get_parts(shapely.orient_polygons(polygon)))
    ]
    geometry: dict[str, Any] = {"type": polygon.geom_type, "coordinates": parts if parts[1:] else parts[0]}
    measurements: dict[str, float] = {"object": number} if number else {}
    measurements["pixels"] = item.pixels
    if pixel_area:
        measurements[f"area {source.unit}²"] = item.pixels * pixel_area
    if source.plane_shape:
        geometry["plane"], measurements["plane"] = _qupath_plane(source, plane), plane
    properties = {
        "class": kind.title,
        "objectType": "annotation",
        "classification": {"name": kind.title, "color": rgb(kind.color)},
        "measurements": measurements,
        "class_id": item.value,
    }
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _mean_pixel_area(source: ImageSource, polygon: shapely.Polygon) -> float | None:
    """On a map it varies, so it is taken at the centre of each piece of the polygon, cut into a grid."""
    if not source.calibration.ground_areas:
        return source.pixel_size and math.prod(source.pixel_size)
    left, top, right, bottom = polygon.bounds
    side = max(max(source.shape) / PIECES, 1)
    corners = itertools.product(np.arange(left, right, side), np.arange(top, bottom, side))
    pieces = [shapely.clip_by_rect(polygon, x, y, x + side, y + side) for x, y in corners]
    pieces = [piece for piece in pieces if piece.area]
    columns, rows = shapely.get_coordinates(shapely.centroid(pieces)).T - 0.5
    return float(np.average(source.calibration.ground_areas(rows, columns), weights=shapely.area(pieces)))


def _qupath_plane(source: ImageSource, plane: int) -> dict[str, int]:
    """QuPath knows only time and depth, so any other axis counts as depth."""
    place = {"c": -1, "z": 0, "t": 0}
    indices = np.unravel_index(plane, source.plane_shape)
    for axis, size, index in zip(source.plane_axes, source.plane_shape, indices, strict=True):
        key = "t" if axis == "T" else "z"
        place[key] = place[key] * size + int(index)
    return place
