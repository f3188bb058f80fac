"""Channel names, pixel size and georeferencing, from the several places where TIFFs keep them."""

import re
from typing import Any
from xml.etree import ElementTree

from rtm_core.images.raster import Calibration
from rtm_core.images.units import MICROMETRES, unit_symbol

GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
GDAL_NO_DATA = 42113
RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}
PRINT_RESOLUTIONS = (1, 72, 96)
"""Dots per inch that programs write when they know no pixel size."""
GEO_UNITS = {9001: "m", 9002: "ft", 9003: "ft"}
USER_DEFINED = 32767


def stored_description(tiff: Any) -> dict[str, Any]:
    """The JSON description that tifffile writes, and that our own files extend."""
    return tiff.shaped_metadata[0] if tiff.is_shaped and tiff.shaped_metadata else {}


def channel_names(tiff: Any) -> tuple[str, ...]:
    if (pixels := _ome_pixels(tiff)) is not None:
        return tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
    names = _imagej_names(tiff.imagej_metadata or {}) or stored_description(tiff).get("channels")
    return tuple(map(str, names)) if isinstance(names, list) else ()


def _imagej_names(description: dict[str, Any]) -> list[str]:
    """The first plane's slice labels, unless they hold a position or file name, which vary by file."""
    count = description.get("channels", 1)
    labels = list(description.get("Labels", ()))[:count] if count > 1 else []
    return [] if any(re.search(r"c:\d|\n|\.[a-zA-Z]", label) for label in labels) else labels


def no_data_value(page: Any) -> float | None:
    text = page.tags.valueof(GDAL_NO_DATA)
    return float(text.replace(",", ".")) if text and text.strip() else None


def calibration(tiff: Any) -> Calibration:
    page = tiff.series[0].keyframe
    if any(code in page.tags for code in GEO_TAGS):
        return _georeferencing(page)
    if (pixels := _ome_pixels(tiff)) is not None and pixels.get("PhysicalSizeX"):
        return _ome_calibration(pixels)
    if tiff.is_svs and (found := re.search(r"MPP\s*=\s*([\d.]+)", page.description)):
        return Calibration((float(found[1]), float(found[1])), "µm")
    return _resolution(page, tiff.imagej_metadata or stored_description(tiff))


def _ome_pixels(tiff: Any) -> ElementTree.Element | None:
    return ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels") if tiff.is_ome else None


def _ome_calibration(pixels: ElementTree.Element) -> Calibration:
    units = {axis: unit_symbol(pixels.get(f"PhysicalSize{axis}Unit", "µm")) or "" for axis in "ZYX"}
    sizes = {
        axis: float(size) * (MICROMETRES.get(units[axis], 1) / MICROMETRES.get(units["X"], 1))
        for axis in "ZYX"
        if (size := pixels.get(f"PhysicalSize{axis}"))
    }
    return Calibration((sizes.get("Y", sizes["X"]), sizes["X"]), units["X"] or None, sizes.get("Z"))


def _resolution(page: Any, description: dict[str, Any]) -> Calibration:
    ratios = [page.tags.valueof(name, (0, 0)) for name in ("YResolution", "XResolution")]
    if not all(ratios[0]) or not all(ratios[1]):
        return Calibration()
    height, width = (length / count for count, length in ratios)
    tagged = RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit", 2))
    if unit := unit_symbol(description.get("unit")):
        factor = MICROMETRES[tagged] / MICROMETRES[unit] if tagged == "cm" and unit in MICROMETRES else 1
        return Calibration((_tidy(height * factor), _tidy(width * factor)), unit, description.get("spacing"))
    if tagged is None:
        return Calibration() if height == width == 1 else Calibration((height, width))
    if tagged == "inch" and round(1 / width) in PRINT_RESOLUTIONS:
        return Calibration()
    return Calibration((_tidy(height * MICROMETRES[tagged]), _tidy(width * MICROMETRES[tagged])), "µm")


def _tidy(size: float) -> float:
    """Drop the error of storing a size as a ratio of integers."""
    return float(f"{size:.9g}")


def _georeferencing(page: Any) -> Calibration:
    tags = tuple((t.code, int(t.dtype), t.count, t.value) for t in map(page.tags.get, GEO_TAGS) if t)
    keys = page.geotiff_tags or {}
    geographic = keys.get("GTModelTypeGeoKey") == 2
    code = keys.get("GeographicTypeGeoKey" if geographic else "ProjectedCSTypeGeoKey")
    epsg = int(code) if code and code != USER_DEFINED else None
    matrix, scale, tie = (page.tags.valueof(code) for code in (34264, 33550, 33922))
    if matrix is not None:
        a, b, _, c, d, e, _, f = matrix[:8]
    elif scale is not None and tie is not None:
        a, b, d, e = scale[0], 0.0, 0.0, -scale[1]
        c, f = tie[3] - tie[0] * a, tie[4] - tie[1] * e
    else:
        return Calibration(geo_tags=tags, epsg=epsg)
    if keys.get("GTRasterTypeGeoKey") == 2:  # the coordinates are those of pixel centres
        c, f = c - (a + b) / 2, f - (d + e) / 2
    unit = "degree" if geographic else GEO_UNITS.get(keys.get("ProjLinearUnitsGeoKey", 9001))
    size = (abs(complex(b, e)), abs(complex(a, d)))
    return Calibration(size, unit, geo_tags=tags, transform=(a, b, c, d, e, f), epsg=epsg)
