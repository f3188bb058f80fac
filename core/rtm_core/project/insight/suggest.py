"""Next to label: the place where a stroke should help most."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.progress import Progress, silent
from rtm_core.project.insight.groups import groups, membership
from rtm_core.project.insight.maps import uncertainty
from rtm_core.project.insight.places import (
    Place,
    Region,
    T,
    grid_cells,
    interleaved,
    model_of,
    owned_sizes,
    readable,
)

if TYPE_CHECKING:
    from rtm_core.project.snapshot import Snapshot
    from rtm_core.project.tiles import Tile

CANDIDATES = 32
"""Tiles weighed for one suggestion, however large the collection..."""
UNPREPARED = 4
"""...of which only this many may still need their features computed."""
GRID = 4
"""Each tile is cut into this many cells a side, and the suggestion lies in the most doubtful."""
REVISIT = 0.1
"""What a cell's doubt is multiplied by for each earlier suggestion in it."""


def next_to_label(snapshot: "Snapshot", seen: Sequence[Place] = (), progress: Progress = silent) -> Place:
    """Where to paint next. Pass the earlier suggestions as `seen`, so that each one is somewhere new.

    With no model yet, the suggestions are spread evenly over the collection.
    """
    tiles = _candidates(snapshot, seen)
    if not tiles:
        raise RtmError("There are no images to label. Add images to the project first.")
    weighed = []
    if snapshot.model:
        for done, tile in enumerate(_affordable(snapshot, tiles)):
            progress("Looking for the next place to label", done, len(tiles))
            if len(snapshot.table(tile)):
                weighed.append(_weigh(snapshot, tile, seen))
    if weighed:
        return max(weighed, key=lambda pair: pair[0])[1].place(snapshot)
    image, plane, core = tiles[0].image, tiles[0].plane, tiles[0].core
    return Place(image, plane, (core.top + core.bottom) // 2, (core.left + core.right) // 2)


def _candidates(snapshot: "Snapshot", seen: Sequence[Place]) -> list["Tile"]:
    """A sample that moves on with every suggestion, and leaves out the images suggested last."""
    names = readable(snapshot)
    recent = {place.image for place in seen[max(len(seen) - len(names) // 2, 0) :]}
    names = _turn([name for name in names if name not in recent], CANDIDATES, len(seen))
    return [
        tile
        for name in names
        for tile in _turn(interleaved(snapshot.tiles(name)), CANDIDATES // len(names), len(seen))
    ]


def _turn(items: list[T], count: int, turn: int) -> list[T]:
    """The next `count` items at each turn, round and round."""
    return [items[(turn * count + step) % len(items)] for step in range(min(count, len(items)))]


def _affordable(snapshot: "Snapshot", tiles: list["Tile"]) -> list["Tile"]:
    documents = snapshot.documents
    unprepared = [tile for tile in tiles if not documents.at_hand(documents.key(tile))]
    return [tile for tile in tiles if tile not in unprepared[UNPREPARED:]]


def _weigh(snapshot: "Snapshot", tile: "Tile", seen: Sequence[Place]) -> tuple[float, Region]:
    """How much a tile is in doubt, and its most doubtful region within its most doubtful cell."""
    table = snapshot.table(tile)
    sizes = owned_sizes(tile, table)
    doubt = _doubt(snapshot, tile) * sizes / np.prod(tile.core.shape)
    cells = grid_cells(tile, table, GRID)
    worst = (np.bincount(cells, doubt + 1e-12 * sizes, GRID**2) * REVISIT ** _visits(tile, seen)).argmax()
    return float(doubt.sum()), Region(tile, int(np.where(cells == worst, doubt, -1).argmax()))


def _visits(tile: "Tile", seen: Sequence[Place]) -> Array:
    """(GRID²,) earlier suggestions in each cell."""
    core = tile.core
    points = [(p.row, p.column) for p in seen if (p.image, p.plane) == (tile.image, tile.plane)]
    bounds = [(core.top, core.bottom), (core.left, core.right)]
    return np.histogramdd(np.reshape(points, (-1, 2)), GRID, bounds)[0].ravel()


def _doubt(snapshot: "Snapshot", tile: "Tile") -> Array:
    gather = membership(model_of(snapshot).topics, groups(snapshot, "class"))
    return uncertainty(snapshot.inference(tile).probabilities, gather)
