"""Next to label: the place where a stroke should help most."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.progress import Progress, silent
from rtm_core.project.insight.groups import groups, membership
from rtm_core.project.insight.maps import uncertainty
from rtm_core.project.insight.places import Place, Region, grid_cells, interleaved, owned_sizes, readable

if TYPE_CHECKING:
    from rtm_core.project.snapshot import Snapshot
    from rtm_core.project.tiles import Tile

CANDIDATES = 24
"""Tiles weighed for one suggestion, however large the collection."""
GRID = 4


def next_to_label(snapshot: "Snapshot", seen: Sequence[Place] = (), progress: Progress = silent) -> Place:
    """Where to paint next. Pass the earlier suggestions as `seen`, so that each one is somewhere new."""
    tiles = _candidates(snapshot, seen)
    if not tiles:
        raise RtmError("There are no images to label. Add images to the project first.")
    best, best_score = None, -np.inf
    for done, tile in enumerate(tiles if snapshot.model else ()):
        progress("Looking for the next place to label", done, len(tiles))
        table = snapshot.table(tile)
        if not len(table):
            continue
        doubt = _doubt(snapshot, tile) * owned_sizes(tile, table) / table.sizes.sum()
        cells = grid_cells(tile, table, GRID)
        if doubt.sum() > best_score:
            cell = np.bincount(cells, doubt).argmax()
            best, best_score = Region(tile, int((doubt * (cells == cell)).argmax())), doubt.sum()
    if best:
        return best.place(snapshot)
    core = tiles[0].core
    return Place(tiles[0].image, tiles[0].plane, (core.top + core.bottom) // 2, (core.left + core.right) // 2)


def _candidates(snapshot: "Snapshot", seen: Sequence[Place]) -> list["Tile"]:
    names = readable(snapshot)
    visited = {place.image for place in seen[-(len(names) // 2) :]}
    names = [name for name in names if name not in visited] or names
    start = len(seen) * CANDIDATES % max(len(names), 1)
    names = (names[start:] + names[:start])[:CANDIDATES]
    return [tile for name in names for tile in interleaved(snapshot.tiles(name))[: CANDIDATES // len(names)]]


def _doubt(snapshot: "Snapshot", tile: "Tile") -> Array:
    assert snapshot.model
    gather = membership(snapshot.model.topics, groups(snapshot, "class"))
    return uncertainty(snapshot.inference(tile).probabilities, gather)
