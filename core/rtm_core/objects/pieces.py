"""The pieces that objects are made of, stored block by block, and which of them belong together."""

from typing import Any

import numpy as np
from scipy import sparse

from rtm_core.arrays import Array
from rtm_core.objects.measures import bounds
from rtm_core.objects.sums import moments
from rtm_core.objects.volume import Block, Box, corner, within


class Pieces:
    """Pieces are numbered from 1. Each array has a row for each, and row 0 for the voxels outside."""

    def __init__(self, store: Any) -> None:
        """`store` is an empty array (Z, H, W) of uint32, in memory or on disk."""
        self.store = store
        self.classes = np.zeros(1, np.int64)
        self.painted = np.zeros(1, bool)
        self.predicted = np.zeros(1, np.int64)
        """The voxels that had its class before the holes closed."""
        self.moments = np.zeros((1, 4, 4))
        self.bounds = np.zeros((1, 6), np.int64)
        self.owners = np.zeros(1, np.int64)
        """The object that each belongs to, or 0 for none."""
        self._links = [np.zeros((2, 0), np.int64)]

    def add(self, block: Block, ids: Array, classes: Array, mask: Array, painted: Array) -> None:
        """Store the core of a block's ids (padded), given each id's class and the core's mask and labels."""
        core, known = np.ascontiguousarray(ids[block.inner]), len(self.classes)
        count, origin = len(classes) - 1, corner(block.core)
        sums = moments(core, count, origin)
        present = sums[:, 0, 0] > 0
        numbers = np.where(present, np.cumsum(present) + known - 1, 0).astype(np.uint32)
        self.store[block.core] = numbers[core]
        self.classes = np.append(self.classes, classes[present])
        self.painted = np.append(self.painted, np.bincount(core[painted > 0], None, count + 1)[present] > 0)
        held = np.bincount(core[classes.astype(mask.dtype)[core] == mask], None, count + 1)
        self.predicted = np.append(self.predicted, held[present])
        self.moments = np.concatenate([self.moments, sums[present]])
        self.bounds = np.concatenate([self.bounds, bounds(core, count, origin)[present]])
        for axis in np.flatnonzero(origin).tolist():
            before, first = (_layer(block.core, axis, origin[axis] - back) for back in (1, 0))
            theirs, ours = (ids[within(box, block.padded)] for box in (before, first))
            self._link(self.store[before], theirs, ours, numbers)

    def _link(self, stored: Array, before: Array, first: Array, numbers: Array) -> None:
        """Join pieces across a seam where this block, which sees both sides, mostly takes them for one."""
        meet = (stored > 0) & (first > 0)
        ends = np.stack([stored[meet], numbers[first[meet]]]).astype(np.int64)
        pairs, pair_of = np.unique(ends, axis=1, return_inverse=True)
        agreed = 2 * np.bincount(pair_of, (before == first)[meet]) > np.bincount(pair_of)
        self._links.append(pairs[:, agreed & (self.classes[pairs[0]] == self.classes[pairs[1]])])

    def unite(self) -> None:
        """Set `owners`, once every block is added."""
        links, count = np.concatenate(self._links, axis=1), len(self.classes)
        graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), shape=(count, count))
        self.owners = sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)

    def box(self, owner: int) -> Box:
        least = self.bounds[self.owners == owner].min(0).tolist()
        return tuple(slice(start, -end) for start, end in zip(least[:3], least[3:], strict=True))

    def branch(self, owner: int) -> int:
        """A new piece, which is an object of its own with the class and at most the box of `owner`."""
        own = self.owners == owner
        self.classes = np.append(self.classes, self.classes[own][0])
        self.bounds = np.concatenate([self.bounds, self.bounds[own].min(0, keepdims=True)])
        self.owners = np.append(self.owners, self.owners.max() + 1)
        return len(self.owners) - 1

    def hand_over(self, owner: int, heir: int) -> None:
        """Give an object's pieces to another, or with 0 to none."""
        self.owners[self.owners == owner] = heir


def _layer(box: Box, axis: int, at: int) -> Box:
    return (*box[:axis], slice(at, at + 1), *box[axis + 1 :])
