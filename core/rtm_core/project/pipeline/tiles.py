"""How a plane is cut into the documents that are prepared and inferred one at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window

WHOLE_SIDE = 1536
"""A plane with no longer side than this, at the working scale, is one tile."""
TILE_SIDE = 1024
HALO = 56
LONGEST_TILE = 8192
"""In the image's own pixels. A tile's mask is held whole, so this bounds the memory."""


@dataclass(frozen=True)
class Tile:
    """Its windows are in the image's own pixels. Its regions and features are on a grid of `shape`."""

    image: str
    plane: int
    core: Window
    """The pixels that this tile answers for."""
    padded: Window
    """The pixels that it sees."""
    factor: float = 1
    """Working pixels for each pixel of the image."""

    @property
    def shape(self) -> tuple[int, int]:
        """Of the padded window at the working scale."""
        height, width = (max(1, round(side * self.factor)) for side in self.padded.shape)
        return height, width

    @property
    def inner(self) -> tuple[slice, slice]:
        """Cuts the core from an array of the image's own pixels over the padded window."""
        return self.core.relative_to(self.padded).slices

    @property
    def first_region(self) -> int:
        """Added to the tile's region ids, to keep them apart from those of the tiles within 32 of it."""
        side = _tile_side(self.factor)
        return (self.core.top // side % 32 * 32 + self.core.left // side % 32) << 20

    def cells(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """The rows and columns of the working grid in which these of the image lie."""
        (height, width), padded = self.shape, self.padded
        return (
            ((rows - padded.top + 0.5) * height / padded.shape[0]).astype(np.intp),
            ((columns - padded.left + 0.5) * width / padded.shape[1]).astype(np.intp),
        )

    def at(self, working: Array, window: Window, shape: tuple[int, int] | None = None) -> Array:
        """Values on the working grid, at each pixel of a window, or on another grid of `shape` over it."""
        height, width = shape or window.shape
        if self.factor == 1 and (height, width) == window.shape:
            return working[window.relative_to(self.padded).slices]
        rows, columns = self.cells(
            window.top + (np.arange(height) + 0.5) * window.shape[0] / height - 0.5,
            window.left + (np.arange(width) + 0.5) * window.shape[1] / width - 0.5,
        )
        return working.take(rows, 0).take(columns, 1)

    def covering(self, cells: Window) -> Window:
        """The image's pixels under a window of the working grid."""
        padded, (down, across) = self.padded, np.divide(self.padded.shape, self.shape).tolist()
        return Window(
            padded.top + int(cells.top * down),
            padded.left + int(cells.left * across),
            min(padded.top + math.ceil(cells.bottom * down), padded.bottom),
            min(padded.left + math.ceil(cells.right * across), padded.right),
        )

    def reduced(self, labels: Array) -> Array:
        """Labels over the padded window, on the working grid. A stroke thinner than a cell is not lost."""
        if self.factor == 1:
            return labels
        rows, columns = (
            ((np.arange(cells) + 0.5) * pixels / cells).astype(np.intp)
            for cells, pixels in zip(self.shape, labels.shape, strict=True)
        )
        cells = labels.take(rows, 0).take(columns, 1)
        if self.factor < 1:
            rows, columns = np.nonzero((labels > 0) & self.at(cells == 0, self.padded))
            cells[self.cells(rows + self.padded.top, columns + self.padded.left)] = labels[rows, columns]
        return cells


def _tile_side(factor: float) -> int:
    return min(round(TILE_SIDE / factor), LONGEST_TILE)


def _spans(length: int, start: int, stop: int, side: int) -> list[tuple[int, int]]:
    """The cuts of one axis that meet start:stop. A last sliver, too thin to judge, joins its neighbour."""
    count = max(1, (length + side * 3 // 4) // side)
    first, last = (min(position // side, count - 1) for position in (start, stop - 1))
    return [(i * side, length if i == count - 1 else (i + 1) * side) for i in range(first, last + 1)]


def cut(
    image: str, plane: int, shape: tuple[int, int], window: Window | None = None, factor: float = 1
) -> Iterator[Tile]:
    """The tiles of a plane whose cores meet a window, row by row."""
    whole, side = Window.whole(shape), _tile_side(factor)
    if max(shape) * TILE_SIDE <= WHOLE_SIDE * side:
        yield Tile(image, plane, whole, whole, factor)
        return
    window = window or whole
    for top, bottom in _spans(shape[0], window.top, window.bottom, side):
        for left, right in _spans(shape[1], window.left, window.right, side):
            core = Window(top, left, bottom, right)
            yield Tile(image, plane, core, core.padded(round(HALO / factor), shape), factor)
