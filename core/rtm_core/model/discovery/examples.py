"""The patches that show each discovered topic. Naming the topic labels them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.model.batch import Batch
from rtm_core.model.corpus import Corpus
from rtm_core.model.parameters import Parameters
from rtm_core.model.patches import grow_patch
from rtm_core.model.sampling import Part
from rtm_core.numerics import draw, k_means, nearest

PER_TOPIC = 8
_CANDIDATES = 10_000
_PLAIN = ("ids", "topics", "rows")


@dataclass(frozen=True, eq=False)
class Examples:
    """E regions, patch after patch, each patch's seed first."""

    regions: Batch
    ids: Array
    """(E,) each region's patch, as "<document's key>:<row of the seed>"."""
    topics: Array
    rows: Array
    """(E,) in the table of its document."""

    def take(self, chosen: Array) -> "Examples":
        """The regions that are true in `chosen` (E,)."""
        rows = np.flatnonzero(chosen)
        return Examples(self.regions.loose(rows), self.ids[rows], self.topics[rows], self.rows[rows])

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> Self:
        regions = Batch.join([part.regions for part in parts])
        plain = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _PLAIN}
        return cls(regions.loose(np.arange(len(regions))), **plain)

    def to_arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in _PLAIN} | nest("regions", self.regions.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        if not arrays:
            return None
        return cls(Batch.from_arrays(unnest("regions", arrays)), **{name: arrays[name] for name in _PLAIN})


def document_key(id: str) -> str:
    """The key of the document that holds the example with this id."""
    return id.rpartition(":")[0]


def pick_examples(
    corpus: Corpus,
    parts: Sequence[Part],
    parameters: Parameters,
    topics: Sequence[int],
    wanted: Collection[int],
    rng: np.random.Generator,
) -> Examples:
    """Patches spread over the more typical half of each `wanted` topic, the commonest look first.

    `topics` are the ids of the columns of `parameters`. A topic that wins no region gets no example.
    """
    space, pool = parameters.space, Batch.join([part.batch for part in parts])
    rows = np.concatenate([part.rows for part in parts])
    chosen = draw(pool.sizes, _CANDIDATES, rng)
    scores = parameters.appearance.scores(pool.loose(chosen))
    winners, typicality = np.array(topics)[scores.argmax(1)], parameters.appearance.typicality(scores).max(1)
    points = pool.points[chosen] * space.scales()
    seeds = []
    for topic in set(wanted) & set(winners.tolist()):
        own = np.flatnonzero(winners == topic)
        own = own[typicality[own] >= np.quantile(typicality[own], 0.5)]
        centres, members = k_means(points[own], np.ones(len(own)), PER_TOPIC, rng)
        central = own[nearest(centres[np.argsort(-np.bincount(members))], points[own])]
        seeds += [(topic, seed) for seed in dict.fromkeys(chosen[central].tolist())]
    documents = [parts[pool.documents[seed]].document for _, seed in seeds]
    patches = [Examples(pool.loose(chosen[:0]), np.zeros(0, str), chosen[:0], chosen[:0])]
    for (topic, seed), document, table in zip(seeds, documents, corpus.load(documents), strict=True):
        patch = grow_patch(table, space, int(rows[seed]))
        ids = np.full(len(patch), f"{corpus.keys[document]}:{patch[0]}")
        patches.append(Examples(space.embed(table, patch), ids, np.full(len(patch), topic), patch))
    return Examples.join(patches)
