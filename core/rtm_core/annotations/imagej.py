"""ImageJ's ROI files, and the ROI Manager's zips of them."""

import logging
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from rtm_core.annotations.documents import check_size, read_bytes
from rtm_core.annotations.shapes import (
    Drawing,
    Figure,
    Label,
    Shape,
    ellipse,
    largest_first,
    line,
    points_of,
    polygon,
)
from rtm_core.arrays import Array
from rtm_core.images.plane_order import planes_at
from rtm_core.images.source import ImageSource

AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
LINES = (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE)
DECORATIONS = (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.ARROW, ROI_SUBTYPE.IMAGE)
SLICE_IN_NAME = re.compile(r"(\d{4,6})-\d{4,6}-\d{4,6}")
"""The ROI Manager calls a ROI after its slice, row and column."""

# Damage is reported as an error that names the file; without a handler roifile would also print its own.
logging.getLogger("roifile").addHandler(logging.NullHandler())


def read_rois(path: Path) -> list[Drawing]:
    """None for a zip that holds no ROI."""
    if path.suffix.lower() == ".roi":
        contents = [("", read_bytes(path))]
    else:
        with zipfile.ZipFile(path) as archive:
            entries = [
                each for each in archive.infolist() if re.search(r"(^|/)[^./][^/]*\.roi$", each.filename)
            ]
            check_size(path, sum(each.file_size for each in entries))
            contents = [(PurePosixPath(each.filename).stem, archive.read(each)) for each in entries]

    def shapes(image: ImageSource) -> list[Shape]:
        rois = [(name, ImagejRoi.frombytes(content)) for name, content in contents]
        return largest_first(
            Shape(_label(roi, roi.name or name), figure, _planes(roi, roi.name or name, image))
            for name, roi in rois
            for figure in _figures(roi)
        )

    return [Drawing(path, shapes)] if contents else []


def _label(roi: ImagejRoi, name: str) -> Label:
    """Its group, or else its name, without the numbers that the ROI Manager makes up or adds to repeats."""
    if roi.group:
        return Label(value=roi.group)
    return Label(re.sub(r"(^\d+)?(-\d+)*$", "", name))


def _planes(roi: ImagejRoi, name: str, image: ImageSource) -> list[int]:
    """Positions count from 1. A ROI that has none shows in every plane."""
    if image.planes == 1:
        return [0]
    if roi.z_position or roi.t_position:
        z, t = (at - 1 if at else None for at in (roi.z_position, roi.t_position))
        if len(image.plane_shape) == 1:  # ImageJ calls the planes of a plain stack slices, whatever they are.
            at = max(z or 0, t or 0)
            return list(range(image.planes)[at : at + 1])
        return planes_at(image, z, t)
    named = SLICE_IN_NAME.match(name)
    if position := roi.position or (int(named[1]) if named else 0):
        stored = image.stored
        slices_per_plane = len(stored.channels) if "C" in stored.axes else 1
        t, z = divmod((position - 1) // slices_per_plane, len(planes_at(image, None, 0)))
        return planes_at(image, z, t)
    return list(range(image.planes))


def _figures(roi: ImagejRoi) -> Iterator[Figure]:
    corners = np.array([[roi.left, roi.top], [roi.right, roi.bottom]], float)
    if roi.subtype in DECORATIONS:
        return
    if roi.composite:
        yield polygon([points_of(ring) for ring in roi.coordinates(multi=True)])
    elif roi.roitype == ROI_TYPE.OVAL:
        first, second = np.diag(corners[1] - corners[0]) / 2
        yield ellipse(corners.mean(0), first, second)
    elif roi.roitype == ROI_TYPE.RECT:
        yield polygon([_rectangle(corners, roi.rounded_rect_arc_size)])
    elif roi.roitype in AREAS:
        yield polygon([_outline(roi, closed=True)])
    elif roi.roitype in LINES:  # The coordinates of lines and points are those of pixels' centres.
        yield line(_outline(roi, closed=False) + 0.5, roi.stroke_width)
    elif roi.roitype == ROI_TYPE.POINT:
        yield from (line(point[None] + 0.5) for point in points_of(roi.coordinates()))


def _rectangle(corners: Array, arc: int) -> Array:
    """Four quarters of an ellipse that is `arc` wide, joined by the sides."""
    half = (corners[1] - corners[0]) / 2
    radius = np.minimum(max(arc, 0) / 2, half)
    angles = np.linspace(0, np.pi / 2, 32 if arc else 1)
    quarter = half - radius + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    parts = quarter, quarter[::-1] * (-1, 1), -quarter, quarter[::-1] * (1, -1)
    return corners.mean(0) + np.concatenate(parts)


def _outline(roi: ImagejRoi, closed: bool) -> Array:
    """The file of a fitted spline holds only its nodes."""
    nodes = points_of(roi.coordinates())
    if not roi.options & ROI_OPTIONS.SPLINE_FIT or len(nodes) < 3:
        return nodes
    from scipy.interpolate import CubicSpline

    nodes = np.concatenate([nodes, nodes[:1]]) if closed else nodes
    steps = np.maximum(np.sqrt(np.linalg.norm(np.diff(nodes, axis=0), axis=1)), 1e-3)
    times = np.append(0, steps.cumsum())
    spline = CubicSpline(times, nodes, bc_type="periodic" if closed else "natural")
    return spline(np.linspace(0, times[-1], 32 * len(nodes)))
