"""What the model learns from: documents, and what the user said about them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from rtm_core.arrays import Array
from rtm_core.regions.table import RegionTable


@dataclass(frozen=True, eq=False)
class Corpus:
    """The documents of a collection. A document is an image, or one tile of one plane of it."""

    keys: tuple[str, ...]
    """Per document, a digest of its content and of the extractor: equal keys mean equal tables."""
    images: tuple[int, ...]
    """Per document, the index of the image it comes from."""
    load: Callable[[Sequence[int]], Iterable[RegionTable]]
    """Yields the tables of these documents in order, preparing those that are not cached."""
    tiled: bool = False
    """Whether some documents are tiles, whose position and mean look are accidents of the tiling."""

    def __len__(self) -> int:
        return len(self.keys)


@dataclass(frozen=True, eq=False)
class Votes:
    """The labels of one document: `pixels[i]` pixels of region `regions[i]` have class `classes[i]`."""

    regions: Array
    classes: Array
    pixels: Array

    @classmethod
    def count(cls, region_map: Array, labels: Array) -> Self:
        """Tally labels (H, W), 0 where unlabelled, over a region map (H, W), −1 where there is no data."""
        painted = np.flatnonzero(labels)
        regions = region_map.ravel()[painted].astype(np.int64)
        codes, pixels = np.unique((regions << 16 | labels.ravel()[painted])[regions >= 0], return_counts=True)
        return cls(codes >> 16, codes & 0xFFFF, pixels)


@dataclass(frozen=True, eq=False)
class Supervision:
    """Everything the user has said, by document index."""

    votes: Mapping[int, Votes] = field(default_factory=dict)
    complete: frozenset[int] = frozenset()
    """Documents whose labels name every class in them."""
    categories: Mapping[int, str] = field(default_factory=dict)
    names: Mapping[int, int] = field(default_factory=dict)
    """The class id of each named topic id."""

    @cached_property
    def painted(self) -> list[int]:
        """The ids of the classes that have labels, in order."""
        return sorted({each for votes in self.votes.values() for each in np.unique(votes.classes).tolist()})
