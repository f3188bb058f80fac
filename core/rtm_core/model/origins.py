"""What a model takes over from the one before it. None of it is fitted, so topics cannot drift."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.model.batch import Batch
from rtm_core.model.discovery.clusters import Discovery
from rtm_core.model.discovery.examples import Examples
from rtm_core.model.space import Space


@dataclass(frozen=True, eq=False)
class Inherited:
    """Regions with the topics that another project's model gave them. They stand for its labels."""

    regions: Batch
    topics: Array

    def to_arrays(self) -> Arrays:
        return {"topics": self.topics} | nest("regions", self.regions.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        return cls(Batch.from_arrays(unnest("regions", arrays)), arrays["topics"]) if arrays else None


class Origins(NamedTuple):
    space: Space
    discovery: Discovery | None = None
    examples: Examples | None = None
    inherited: Inherited | None = None
