"""The connected objects of a mask, found band by band so that the mask need not fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from skimage.measure import label

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.objects import outlines

BAND_PIXELS = 2**22


@dataclass(slots=True)
class Object:
    """Pixels with one id that are joined through their sides."""

    value: int
    pixels: int
    row_sum: float
    column_sum: float
    box: Window
    pieces: list[Any]
    """Its polygon in each band, if outlines were asked for."""

    @property
    def centroid(self) -> tuple[float, float]:
        return self.row_sum / self.pixels, self.column_sum / self.pixels

    def absorb(self, other: "Object") -> None:
        self.pixels += other.pixels
        self.row_sum += other.row_sum
        self.column_sum += other.column_sum
        self.pieces += other.pieces
        a, b = self.box, other.box
        self.box = Window(
            min(a.top, b.top), min(a.left, b.left), max(a.bottom, b.bottom), max(a.right, b.right)
        )


def find_objects(
    read: Callable[[Window], Array], shape: tuple[int, int], outlined: bool = False
) -> Iterator[Object]:
    """Yield each object of a plane once its last row has been read. 0 belongs to no object."""
    height, width = shape
    step = max(1, BAND_PIXELS // width)
    unfinished: list[Object] = []
    above = np.full(width, -1)  # Along the last row read, the index in `unfinished`, or -1.
    for top in range(0, height, step):
        bottom = min(top + step, height)
        mask = read(Window(top, 0, bottom, width))
        numbers = label(mask, connectivity=1)
        parts = unfinished + _measure(mask, numbers, top, outlined)
        first, last = (np.where(row > 0, row - 1 + len(unfinished), -1) for row in numbers[[0, -1]])
        wholes, whole_of = _join(parts, above, first)
        going_on = np.array([whole.box.bottom == bottom < height for whole in wholes], bool)
        unfinished = [whole for whole, goes_on in zip(wholes, going_on, strict=True) if goes_on]
        above = np.append(np.cumsum(going_on)[whole_of] - 1, -1)[last]
        yield from (whole for whole, goes_on in zip(wholes, going_on, strict=True) if not goes_on)


def _measure(mask: Array, numbers: Array, top: int, outlined: bool) -> list[Object]:
    """The objects 1..N of one band."""
    if not numbers.any():
        return []
    flat = numbers.ravel()
    rows, columns = np.indices(numbers.shape, float).reshape(2, -1)
    values = np.zeros(flat.max() + 1, mask.dtype)
    values[flat] = mask.ravel()
    sums = [values, np.bincount(flat), np.bincount(flat, rows + top), np.bincount(flat, columns)]
    boxes = [Window(y.start + top, x.start, y.stop + top, x.stop) for y, x in ndimage.find_objects(numbers)]
    pieces = [[polygon] for polygon in outlines.trace(numbers, top)] if outlined else [[] for _ in boxes]
    return list(map(Object, *(column[1:].tolist() for column in sums), boxes, pieces))


def _join(parts: list[Object], above: Array, below: Array) -> tuple[list[Object], Array]:
    """Merge the parts that meet across a seam. Returns the wholes, and each part's index among them."""
    values = np.array([part.value for part in parts] + [0])
    meet = (above >= 0) & (values[above] == values[below])
    graph = sparse.coo_array((np.ones(meet.sum()), (above[meet], below[meet])), shape=(len(parts),) * 2)
    count, whole_of = sparse.csgraph.connected_components(graph, directed=False)
    wholes: dict[int, Object] = {}
    for part, index in zip(parts, whole_of.tolist(), strict=True):
        if wholes.setdefault(index, part) is not part:
            wholes[index].absorb(part)
    return [wholes[index] for index in range(count)], whole_of
