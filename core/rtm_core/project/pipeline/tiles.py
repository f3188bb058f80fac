"""How a plane is cut into the documents that are prepared and inferred one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

from rtm_core.images.window import Window

WHOLE_SIDE = 1536
"""A plane with no longer side than this is one tile."""
TILE_SIDE = 1024
HALO = 56


@dataclass(frozen=True)
class Tile:
    image: str
    plane: int
    core: Window
    """The pixels that this tile answers for."""
    padded: Window
    """The pixels that it sees."""

    @property
    def inner(self) -> tuple[slice, slice]:
        """Cuts the core from an array over the padded window."""
        return self.core.relative_to(self.padded).slices

    @property
    def first_region(self) -> int:
        """Added to the tile's region ids, to keep them apart from those of the tiles within 32 of it."""
        return (self.core.top // TILE_SIDE % 32 * 32 + self.core.left // TILE_SIDE % 32) << 20


def _spans(length: int, start: int, stop: int) -> list[tuple[int, int]]:
    """The cuts of one axis that meet start:stop. A last sliver, too thin to judge, joins its neighbour."""
    count = max(1, (length + TILE_SIDE * 3 // 4) // TILE_SIDE)
    first, last = (min(position // TILE_SIDE, count - 1) for position in (start, stop - 1))
    return [
        (i * TILE_SIDE, length if i == count - 1 else (i + 1) * TILE_SIDE) for i in range(first, last + 1)
    ]


def cut(image: str, plane: int, shape: tuple[int, int], window: Window | None = None) -> Iterator[Tile]:
    """The tiles of a plane whose cores meet a window, row by row."""
    whole = Window.whole(shape)
    if max(shape) <= WHOLE_SIDE:
        yield Tile(image, plane, whole, whole)
        return
    window = window or whole
    for top, bottom in _spans(shape[0], window.top, window.bottom):
        for left, right in _spans(shape[1], window.left, window.right):
            core = Window(top, left, bottom, right)
            yield Tile(image, plane, core, core.padded(HALO, shape))
