"""What the model learns from: documents, and what the user said about them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from rtm_core.arrays import Array, Arrays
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
    photos: bool = False
    """Whether they are pictures of large subjects, and not fields of small things."""
    position_axes: Arrays = field(default_factory=dict)
    """By block, orthonormal directions (any, F) that show where a region lies rather than what it is."""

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
        painted = (labels > 0) & (region_map >= 0)
        width = int(labels.max(initial=0)) + 1
        pixels = np.bincount(region_map[painted].astype(np.int64) * width + labels[painted])
        codes = np.flatnonzero(pixels)
        return cls(codes // width, codes % width, pixels[codes])

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(np.concatenate([self.regions, self.classes, self.pixels]).tobytes()).digest()

    @cached_property
    def present(self) -> list[int]:
        """The ids of the classes that have pixels, in order."""
        return np.unique(self.classes).tolist()


@dataclass(frozen=True, eq=False)
class Supervision:
    """Everything the user has said, by document index."""

    votes: Mapping[int, Votes] = field(default_factory=dict)
    complete: frozenset[int] = frozenset()
    """Documents whose labels name every class in them."""
    categories: Mapping[int, str] = field(default_factory=dict)
    names: Mapping[int, int] = field(default_factory=dict)
    """The class id of each named topic id."""
    shown: Mapping[int, Votes] = field(default_factory=dict)
    """The classes on screen when a document was painted, the latest document last."""
    struck: frozenset[str] = frozenset()
    """The ids of the examples that the user struck out."""

    @cached_property
    def ages(self) -> dict[int, int]:
        """For each document in `shown`, the latest first, how many were painted after it."""
        return {document: age for age, document in enumerate(reversed(list(self.shown)))}

    @cached_property
    def painted(self) -> list[int]:
        """The ids of the classes that have labels, in order."""
        return sorted({each for votes in self.votes.values() for each in votes.present})
