"""The table of one image's regions: all that the model sees of it."""

from dataclasses import dataclass
from typing import Self

from rtm_core.arrays import Array, Arrays, nest, unnest


@dataclass(frozen=True, eq=False)
class RegionTable:
    """R regions, their E shared borders and their features."""

    sizes: Array
    """(R,) pixels in each region."""
    centres: Array
    """(R, 2) centroid as (row, column), each a share of the image's side."""
    pairs: Array
    """(E, 2) regions that touch, each pair once."""
    borders: Array
    """(E,) length of each pair's common border."""
    features: Arrays
    """What the extractor measured, by name. Read it through the model's feature spaces."""

    def __len__(self) -> int:
        return len(self.sizes)

    def to_arrays(self) -> Arrays:
        own = {"sizes": self.sizes, "centres": self.centres, "pairs": self.pairs, "borders": self.borders}
        return own | nest("features", self.features)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        own = {name: arrays[name] for name in ("sizes", "centres", "pairs", "borders")}
        return cls(features=unnest("features", arrays), **own)
