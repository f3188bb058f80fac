"""Regions as places in the collection, and even samples of its tiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.window import Window
from rtm_core.numerics import interleaved
from rtm_core.progress import Progress
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.snapshot import Snapshot
from rtm_core.regions.table import RegionTable


class Place(NamedTuple):
    """One pixel of the collection."""

    image: str
    plane: int
    row: int
    column: int


@dataclass(frozen=True)
class Patch:
    """Some regions of one tile, by their rows in its table; the first is the one that it grew from."""

    tile: Tile
    rows: tuple[int, ...]

    def pixels(self, snapshot: Snapshot) -> tuple[Window, Array]:
        """The window of the image that holds it, and its mask there."""
        prepared = snapshot.segmenter.prepared(self.tile)
        if max(self.rows) >= len(prepared.table):
            raise RtmError(
                f"{self.tile.image} has changed since this example was picked. Retrain to pick anew."
            )
        chosen = np.zeros(len(prepared.table) + 1, np.uint8)
        chosen[list(self.rows)] = 1
        inside = chosen.take(prepared.regions)
        left, top, width, height = cv2.boundingRect(inside)
        window = self.tile.covering(Window(top, left, top + height, left + width))
        return window, self.tile.at(inside, window) > 0

    def place(self, snapshot: Snapshot) -> Place:
        """The most central pixel of its first region. A centroid can lie outside the region."""
        window, mask = Patch(self.tile, self.rows[:1]).pixels(snapshot)
        pixels = np.argwhere(mask) + np.array([window.top, window.left])
        core = self.tile.core
        owned = ((pixels >= (core.top, core.left)) & (pixels < (core.bottom, core.right))).all(1)
        pixels = pixels[owned] if owned.any() else pixels
        row, column = pixels[np.square(pixels - pixels.mean(0)).sum(1).argmin()].tolist()
        return Place(self.tile.image, self.tile.plane, row, column)


@dataclass(frozen=True)
class Region:
    """One region of the collection, by its row in a tile's table."""

    tile: Tile
    index: int

    @property
    def patch(self) -> Patch:
        return Patch(self.tile, (self.index,))

    def place(self, snapshot: Snapshot) -> Place:
        return self.patch.place(snapshot)


def readable(snapshot: Snapshot) -> list[str]:
    """The images whose files are in place and not known to be damaged, in `interleaved` order."""
    skipped = snapshot.skipped
    return interleaved([name for name in snapshot.images if name not in skipped])


def sample_tiles(snapshot: Snapshot, names: Sequence[str], count: int) -> list[Tile]:
    """At most `count` tiles, shared equally among the first of `names`."""
    names = names[:count]
    return [tile for name in names for tile in interleaved(snapshot.tiles(name))[: count // len(names)]]


def core_positions(tile: Tile, table: RegionTable) -> Array:
    """(R, 2) centroids as shares of the tile's core; those of the halo fall outside 0 to 1."""
    core = tile.core.relative_to(tile.padded)
    return (table.centres * tile.padded.shape - (core.top, core.left)) / core.shape


def owned_sizes(tile: Tile, table: RegionTable) -> Array:
    """(R,) pixels per region, and 0 for the regions of the halo, which a neighbouring tile counts."""
    if tile.core == tile.padded:
        return table.sizes
    positions = core_positions(tile, table)
    return table.sizes * ((positions >= 0) & (positions < 1)).all(1)


def grid_cells(tile: Tile, table: RegionTable, side: int) -> Array:
    """(R,) which cell of a side × side grid over the tile each region lies in."""
    cells = np.clip(core_positions(tile, table) * side, 0, side - 1).astype(np.int64)
    return cells[:, 0] * side + cells[:, 1]


def label_names(regions: Sequence[Region], snapshot: Snapshot, progress: Progress) -> dict[Region, str]:
    """The name of the class most painted in each region, for the regions that have labels."""
    names = {item.id: item.name for item in snapshot.classes}
    labelled = set(snapshot.labelled)
    found = {}
    for done, region in enumerate(regions):
        tile = region.tile
        if tile.image in labelled:
            progress("Reading labels", done, len(regions))
            window, mask = region.patch.pixels(snapshot)
            labels = snapshot.labels(tile.image, tile.plane, window)[mask]
            if labels.any():
                found[region] = names[int(np.bincount(labels[labels > 0]).argmax())]
    return found
