"""Outlines as GeoJSON, with the properties that QuPath imports and the CRS that a GIS reads."""

import json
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


@contextmanager
def outline_writer(
    path: Path, source: ImageSource, items: Mapping[int, LegendItem]
) -> Iterator[Callable[[int, int, Object], None]]:
    """Gives a function of an object's number (from 1, in order), plane and self, which writes it at once."""
    with atomic_write(path, durable=False) as temporary, temporary.open("w", encoding="ascii") as file:

        def write(number: int, plane: int, item: Object) -> None:
            feature = _feature(source, items[item.value], number, plane, item)
            file.write(("\n" if number == 1 else ",\n") + json.dumps(feature, separators=(",", ":")))

        file.write(json.dumps(_header(source)).removesuffix("}") + ', "features": [')
        yield write
        file.write("\n]}\n")


def _header(source: ImageSource) -> dict[str, Any]:
    header: dict[str, Any] = {"type": "FeatureCollection"}
    if source.calibration.transform and (epsg := source.calibration.epsg):
        header["crs"] = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{epsg}"}}
    if size := source.pixel_size:
        header["pixel_size"] = {"height": size[0], "width": size[1], "unit": source.unit}
    return header


def _feature(source: ImageSource, kind: LegendItem, number: int, plane: int, item: Object) -> dict[str, Any]:
    polygon = outlines.join(item.pieces)
    if transform := source.calibration.transform:
        a, b, c, d, e, f = transform
        polygon = affine_transform(polygon, (a, b, d, e, c, f))
    rings = map(shapely.get_coordinates, shapely.get_rings(shapely.orient_polygons(polygon)))
    coordinates = [(ring if transform else ring.astype(int)).tolist() for ring in rings]
    geometry: dict[str, Any] = {"type": "Polygon", "coordinates": coordinates}
    measurements: dict[str, float] = {"object": number, "pixels": item.pixels}
    if source.pixel_size and source.unit:
        measurements[f"area {source.unit}²"] = item.pixels * source.pixel_size[0] * source.pixel_size[1]
    if source.plane_shape:
        geometry["plane"], measurements["plane"] = _qupath_plane(source, plane), plane
    properties = {
        "objectType": "annotation",
        "classification": {"name": kind.title, "color": rgb(kind.color)},
        "measurements": measurements,
        "class_id": item.value,
    }
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _qupath_plane(source: ImageSource, plane: int) -> dict[str, int]:
    """QuPath knows only time and depth, so any other axis counts as depth."""
    place = {"c": -1, "z": 0, "t": 0}
    indices = np.unravel_index(plane, source.plane_shape)
    for axis, size, index in zip(source.plane_axes, source.plane_shape, indices, strict=True):
        key = "t" if axis == "T" else "z"
        place[key] = place[key] * size + int(index)
    return place
