"""Joining the topic maps of neighbouring tiles, so that no straight line shows where they meet.

Two tiles disagree here and there in the margin that both see. A patch of disagreement on their border goes
whole to the tile above or to the left, which leaves nothing to see. One too wide for that is cut along
region borders, which follow edges of the image.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rtm_core.arrays import Array
from rtm_core.project.pipeline.tiles import HALO, Tile

BAND = HALO - 8
"""The working pixels that a neighbour's answer may reach into a tile. A margin's last lack surroundings."""


@dataclass(frozen=True, eq=False)
class TileMap:
    """One tile's own answer."""

    tile: Tile
    topics: Array
    """Over the padded window."""
    top_rim: Array
    left_rim: Array
    """Along the top and the left of the core, (band, length): the pixels whose region is on the border."""

    @classmethod
    def of(cls, tile: Tile, topics: Array, regions: Array) -> Self:
        """`regions` is on the tile's working grid."""
        core, band = tile.core, int(BAND / tile.factor)
        top = tile.at(regions, replace(core, bottom=min(core.top + band * (core.top > 0), core.bottom)))
        left = tile.at(regions, replace(core, right=min(core.left + band * (core.left > 0), core.right))).T
        return cls(tile, topics, np.isin(top, top[:1]), np.isin(left, left[:1]))

    def joined(self, above: "TileMap | None", left: "TileMap | None") -> Array:
        """The topics of the core."""
        core = self.topics[self.tile.inner].copy()
        if above:
            rows, columns = above.tile.inner
            _join(core, above.topics[rows.stop :, columns], self.top_rim)
        if left:
            rows, columns = left.tile.inner
            _join(core.T, left.topics[rows, columns.stop :].T, self.left_rim)
        return core


def _join(own: Array, other: Array, rim: Array) -> None:
    """Change the first rows of `own`, which `other` also covers."""
    import cv2

    own, other = own[: len(rim)], other[: len(rim)]
    _, patches = cv2.connectedComponents(np.ascontiguousarray(own != other, np.uint8), connectivity=4)
    on_border = np.isin(patches, patches[0]) & (patches > 0)
    taken = on_border & (rim | ~np.isin(patches, patches[-1]))
    own[taken] = other[taken]
