"""GeoJSON as QuPath, a GIS and our own exports write it: in pixels, or on the image's map."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtm_core.annotations.shapes import (
    CLASS_COLUMNS,
    Drawing,
    Label,
    Shape,
    largest_first,
    line,
    points_of,
    polygon,
)
from rtm_core.annotations.tool_lists import color_of
from rtm_core.arrays import Array
from rtm_core.images.plane_order import planes_at
from rtm_core.images.source import ImageSource

GEOMETRIES = ("Polygon", "MultiPolygon", "LineString", "MultiLineString", "Point", "MultiPoint")
TYPES = ("FeatureCollection", "Feature", "GeometryCollection", *GEOMETRIES)
VALUE_COLUMNS = ("class_id", "classid", "classvalue")
QUPATH_REGION = "Region*"
"""QuPath's class for the frame around a part that is to be annotated."""
LONGITUDE_LATITUDE = "OGC:CRS84"


class _Part(NamedTuple):
    label: Label
    rings: list[Array]
    filled: bool
    plane: dict[str, int]


def is_geojson(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and first.get("type") in TYPES


def read_geojson(path: Path, content: Any) -> list[Drawing]:
    parts = list(_parts(content, Label(), {}))
    crs = (
        ((content.get("crs") or {}).get("properties") or {}).get("name")
        if isinstance(content, dict)
        else None
    )

    def shapes(image: ImageSource) -> list[Shape]:
        rings = [ring for part in parts for ring in part.rings]
        if not rings:
            return []
        pixels = _in_pixels(np.concatenate(rings), crs, image)
        placed = iter(np.split(points_of(pixels), np.cumsum([len(ring) for ring in rings])))
        return largest_first(
            Shape(
                part.label,
                polygon([next(placed) for _ in part.rings]) if part.filled else line(next(placed)),
                planes_at(image, part.plane.get("z", 0), part.plane.get("t", 0)),
            )
            for part in parts
        )

    return [Drawing(path, shapes)]


def _parts(item: Any, label: Label, plane: dict[str, int]) -> Iterator[_Part]:
    """The polygons, lines and points in any GeoJSON object, or in a list of them."""
    if isinstance(item, list):
        for each in item:
            yield from _parts(each, label, plane)
        return
    if item is None:
        return
    kind, plane = item["type"], item.get("plane", plane)
    if kind == "Feature":
        properties = {key.lower(): value for key, value in (item.get("properties") or {}).items()}
        yield from _parts(item["geometry"], _label(properties), plane)
    elif kind in ("FeatureCollection", "GeometryCollection"):
        yield from _parts(item["features" if kind == "FeatureCollection" else "geometries"], label, plane)
    elif kind in GEOMETRIES:
        for each in filter(None, item["coordinates"] if kind.startswith("Multi") else [item["coordinates"]]):
            filled = kind.endswith("Polygon")
            rings = each if filled else [[each]] if kind.endswith("Point") else [each]
            yield _Part(label, [points_of(ring) for ring in rings], filled, plane)
    else:
        raise ValueError(f"the type {kind} is unknown")


def _label(properties: dict[str, Any]) -> Label:
    given, value = (
        next((properties[key] for key in keys if properties.get(key) is not None), None)
        for keys in (CLASS_COLUMNS, VALUE_COLUMNS)
    )
    number = str(value).strip().removesuffix(".0")  # A GIS's column may be of reals, or of text.
    value = int(number) if number.isdecimal() else None
    if isinstance(given, dict):
        name = given.get("name") or ": ".join(given.get("names", ()))
        color = color_of(given.get("color", given.get("colorRGB")))
        return Label() if name == QUPATH_REGION else Label(str(name), value, color)
    if isinstance(given, int | float):
        return Label(value=int(given))
    return Label(str(given or ""), value, color_of(properties.get("color")))


def _in_pixels(points: Array, crs: str | None, image: ImageSource) -> Array:
    """A file that names no CRS may be on the image's map, in degrees, or in pixels: whichever fits best."""
    if not (transform := image.calibration.transform):
        if crs:
            raise ValueError(f"it is in map coordinates, and {image.path.name} is not georeferenced")
        return points
    a, b, c, d, e, f = transform
    matrix, size = np.array([[a, d], [b, e]]), np.array(image.shape[::-1])
    own = image.calibration.crs or (image.calibration.epsg and f"EPSG:{image.calibration.epsg}")

    def from_map(points: Array) -> Array:
        return (points - (c, f)) @ np.linalg.inv(matrix)

    if crs:
        return from_map(_reprojected(points, crs, own) if own else points)
    readings = [from_map(points), points]
    if own and (np.abs(points) <= (180, 90)).all():
        # Degrees from the other side of the globe may have no place in the image's projection.
        centre = _reprojected((size / 2 @ matrix + (c, f))[None], own, LONGITUDE_LATITUDE)
        if (np.abs(points - centre) < 45).all():
            readings.insert(1, from_map(_reprojected(points, LONGITUDE_LATITUDE, own)))
    return max(readings, key=lambda pixels: ((pixels > -1) & (pixels < size + 1)).all(1).mean())


def _reprojected(points: Array, start: str, end: str) -> Array:
    from rasterio.crs import CRS
    from rasterio.warp import transform

    def named(name: str) -> CRS:
        """Only by a code or WKT: GDAL would also open a path or an address."""
        code = re.fullmatch(r"(?:urn:ogc:def:crs:)?([A-Za-z_]+):(?:[\d.]*:)?(\w+)", name)
        return CRS.from_authority(code[1], code[2]) if code else CRS.from_wkt(name)

    first, second = named(start), named(end)
    on_earth = all(crs.is_geographic or crs.is_projected for crs in (first, second))
    return np.column_stack(transform(first, second, *points.T)) if on_earth and first != second else points
