"""Shapes that were drawn on an image, and the pixels that they cover.

Points are (x, y) from the top left corner of the image, so the first pixel's centre is (0.5, 0.5).
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window

FARTHEST = 2**30
UNLABELLED_VALUE = 255
"""In a `DrawnMask`, it stands for no class, even where 0 has one."""
CLASS_COLUMNS = ("classification", "class", "class_name", "classname", "label", "category")
"""What a table of shapes may call their class."""


class Label(NamedTuple):
    """What a file says of a shape's class. With neither name nor value, it has none."""

    name: str = ""
    value: int | None = None
    color: str | None = None


class Figure(NamedTuple):
    box: Window
    covers: Callable[[Window], Array]
    """Gives (h, w) bool for a window inside the box and the image."""


class Shape(NamedTuple):
    label: Label
    figure: Figure
    planes: Sequence[int] = (0,)


@dataclass(frozen=True)
class Drawing:
    """What one file holds for one image."""

    path: Path
    shapes: Callable[[ImageSource], Iterable[Shape]]
    """From the bottom to the top. It is called only if the project has the image."""
    image: str | None = None
    """The image's file, if the format names it."""
    shared: bool = False
    """Whether the file is about many images, so that its own name says nothing."""
    plane: int = 0
    in_stack: "Drawing | None" = None
    """If its image was cut from a stack, the same on that stack's plane."""


def points_of(values: Any) -> Array:
    """(N, 2) floats, without any third coordinate. Raises `ValueError` unless they are sound."""
    points = np.array(values, float)
    if points.ndim != 2 or points.shape[1] < 2 or not (np.abs(points[:, :2]) < FARTHEST).all():
        raise ValueError("a shape's points are not pairs of ordinary numbers")
    return points[:, :2]


def box_around(points: Array, margin: float = 0) -> Window:
    (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
    return Window(*map(math.floor, (top - margin, left - margin, bottom + margin + 1, right + margin + 1)))


def polygon(rings: Sequence[Array]) -> Figure:
    """The pixels whose centres lie inside an odd number of the rings.

    As in ImageJ, a centre that is exactly on an edge belongs to the shape to its left, or above it.
    """
    starts = np.concatenate(rings)
    ends = np.concatenate([part for ring in rings for part in (ring[1:], ring[:1])])

    def covers(window: Window) -> Array:
        height, width = window.shape
        rows = np.floor(np.stack([starts[:, 1], ends[:, 1]]) + 0.5).clip(window.top, window.bottom)
        first, counts = rows.min(0).astype(int), np.abs(rows[1] - rows[0]).astype(int)
        edge = np.repeat(np.arange(len(counts)), counts)
        row = np.arange(len(edge)) + (first - counts.cumsum() + counts)[edge]
        (x0, y0), (x1, y1) = starts[edge].T, ends[edge].T
        crossing = np.floor(x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0) + 0.5)
        flips = np.zeros((height, width + 1), np.uint8)
        np.bitwise_xor.at(flips, (row - window.top, (crossing - window.left).clip(0, width).astype(int)), 1)
        return np.bitwise_xor.accumulate(flips[:, :-1], axis=1).view(bool)

    return Figure(box_around(starts), covers)


def line(points: Array, width: float = 1) -> Figure:
    """The pixels along a path, which may be a single point."""
    import shapely

    path = shapely.linestrings(points) if np.ptp(points, axis=0).any() else shapely.points(points[0])
    if width > 1:
        band = shapely.buffer(path, width / 2, cap_style="flat" if path.length else "round")
        return polygon([shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(band))])

    def covers(window: Window) -> Array:
        near = shapely.clip_by_rect(
            path, window.left - 1, window.top - 1, window.right + 1, window.bottom + 1
        )
        along = np.floor(shapely.get_coordinates(shapely.segmentize(near, 1))).astype(int)
        framed = np.zeros(np.add(window.shape, 3), bool)
        framed[along[:, 1] - window.top + 1, along[:, 0] - window.left + 1] = True
        return framed[1:-2, 1:-2]

    return Figure(box_around(points), covers)


def ellipse(centre: Array, first: Array, second: Array) -> Figure:
    """The pixels whose centres lie in the ellipse with these two half axes, each an (x, y) vector."""
    (a, b), (c, d) = first, second
    reach = np.hypot(first, second)

    def covers(window: Window) -> Array:
        rows, columns = np.ogrid[window.slices]
        x, y = columns + 0.5 - centre[0], rows + 0.5 - centre[1]
        return ((d * x - c * y) ** 2 + (a * y - b * x) ** 2 <= (a * d - b * c) ** 2) & (a * d != b * c)

    return Figure(box_around(np.array([centre - reach, centre + reach])), covers)


def largest_first(shapes: Iterable[Shape]) -> list[Shape]:
    """For formats whose order means nothing: a shape that lies within another stays in sight."""
    return sorted(shapes, key=lambda shape: -math.prod(shape.figure.box.shape))


def check_fit(path: Path, image: ImageSource, height: Any, width: Any, stack: bool = False) -> None:
    """Refuse shapes that were drawn on an image of another size, or that cannot say their plane."""
    if height and width and (int(height), int(width)) != image.shape:
        raise RtmError(
            f"{path} was drawn on an image of {height} × {width}, but {image.path.name} has "
            f"{image.shape[0]} × {image.shape[1]}. Use the image that it was drawn on."
        )
    if image.planes > 1 and not stack:
        raise RtmError(
            f"{path} does not say which plane of {image.path.name} it is for. Import a mask stack."
        )


class Outline(NamedTuple):
    """A shape as napari has it."""

    name: str
    """Of its class."""
    points: Array
    """(N, 2) rows and columns, with pixels' centres at whole numbers. Further columns come first, and
    give the plane; without them it is plane 0."""
    kind: str = "polygon"
    """Or "rectangle", "ellipse" (given by the corners around it), "line" or "path"."""
    width: float = 1
    """Of a line or path."""

    def shape(self, image: ImageSource) -> Shape:
        given = np.asarray(self.points, float)
        if given.ndim != 2 or not len(given) or given.shape[1] - 2 not in (0, len(image.plane_shape)):
            raise RtmError(f"Points of the shape {given.shape} are not a shape on {image.path.name}.")
        if not (np.abs(given) < FARTHEST).all():
            raise RtmError("A shape's points are not ordinary numbers. Remove it.")
        places, points = np.rint(given[:, :-2]).astype(int), given[:, :-3:-1] + 0.5
        if np.ptp(places, axis=0).any():
            raise RtmError("A shape runs through several planes. Draw each shape within one plane.")
        planes = [0]
        if places.size:
            inside = ((places[0] >= 0) & (places[0] < image.plane_shape)).all()
            planes = [int(np.ravel_multi_index(places[0], image.plane_shape))] if inside else []
        if self.kind == "ellipse":
            figure = ellipse(points.mean(0), (points[1] - points[0]) / 2, (points[3] - points[0]) / 2)
        else:
            figure = line(points, self.width) if self.kind in ("line", "path") else polygon([points])
        return Shape(Label(self.name), figure, planes)


class DrawnMask:
    """The mask that shapes make: 0 outside them, and else the value of the topmost one's label."""

    def __init__(
        self, path: Path, shape: tuple[int, int], shapes: Sequence[Shape], values: Mapping[Label, int]
    ) -> None:
        self.path, self.shape = path, shape
        self._values = values
        self._shapes: dict[int, list[Shape]] = {}
        for each in shapes:
            for plane in each.planes:
                self._shapes.setdefault(plane, []).append(each)
        self._boxes = {
            plane: np.array([(b.top, b.left, b.bottom, b.right) for b in (s.figure.box for s in own)]).T
            for plane, own in self._shapes.items()
        }

    def blocks(self, side: int, zeros: bool = True) -> Iterator[tuple[int, Window]]:
        """Windows over the planes that were drawn on; without `zeros`, only those that a shape reaches."""
        for plane in sorted(self._shapes) or [0]:
            for window in Window.whole(self.shape).split(side):
                if zeros or self._reaching(plane, window):
                    yield plane, window

    def read(self, plane: int, window: Window) -> Array:
        passed_over = bool(self._shapes) and plane not in self._shapes
        values = np.full(window.shape, UNLABELLED_VALUE if passed_over else 0, np.uint8)
        for label, figure, _ in self._reaching(plane, window):
            if shared := figure.box.intersection(window):
                values[shared.relative_to(window).slices][figure.covers(shared)] = self._values[label]
        return values

    def _reaching(self, plane: int, window: Window) -> list[Shape]:
        if plane not in self._shapes:
            return []
        top, left, bottom, right = self._boxes[plane]
        near = (top < window.bottom) & (bottom > window.top) & (left < window.right) & (right > window.left)
        return [self._shapes[plane][index] for index in np.flatnonzero(near)]
