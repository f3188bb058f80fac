"""Where discovered topics come from: small clusters of regions, each owned by a topic.

Every fit starts from these and never from an earlier fit, so that retraining cannot make topics drift.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import count as count_from
from typing import Self

import numpy as np

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.errors import RtmError
from rtm_core.model.batch import Batch
from rtm_core.model.blocks import DISCOVERY_WEIGHTS
from rtm_core.model.discovery.tree import cut
from rtm_core.model.space import Space
from rtm_core.numerics import k_means, member_means, nearest, one_hot, unit

_CLUSTERS = 400
_ANCHORS = 2400
_NEIGHBOURS = 10
_CENTRING = 0.65
_PLAIN = ("centres", "directions", "masses", "owners", "clusters", "scales")


@dataclass(frozen=True, eq=False)
class Discovery:
    centres: Array
    """(L, F) of the clusters, in scaled points."""
    directions: Array
    """(L, F) by which the clusters are merged."""
    masses: Array
    owners: Array
    """(L,) the topic id of each cluster."""
    clusters: Array
    """(A,) the cluster of each anchor."""
    scales: Array
    anchors: Batch
    """Regions that stand for the clusters in training."""

    @classmethod
    def find(cls, pool: Batch, space: Space, rng: np.random.Generator) -> Self:
        """Cluster the pool. The clusters have no owners until they are `with_topics`."""
        scales = space.scales(next(own for main, own in DISCOVERY_WEIGHTS.items() if main in space.blocks))
        areas = pool.sizes.astype(np.float64)
        points = pool.points * scales
        if space.is_blank:
            points *= 0
        comparable, members = k_means(_comparable(points, pool), areas, _CLUSTERS, rng, steps=5)
        masses = np.bincount(members, areas)
        directions = _diffused(comparable, masses)
        shuffled = rng.permutation(len(pool))
        by_cluster = shuffled[np.argsort(members[shuffled], kind="stable")]
        ranks = np.arange(len(pool)) - np.searchsorted(members[by_cluster], members[by_cluster])
        quotas = np.ceil(_ANCHORS * masses / masses.sum())
        rows = by_cluster[ranks < quotas[members[by_cluster]]]
        centres, owners = member_means(points, areas, members), np.zeros(len(masses), np.int64)
        return cls(centres, directions, masses, owners, members[rows], scales, pool.loose(rows))

    def with_topics(self, count: int, taken: Collection[int] = ()) -> Self:
        """With `count` topics, or a number that suits the clusters if that is 0, avoiding the `taken` ids."""
        numbers = cut(self.directions, self.masses, count)
        return replace(self, owners=np.fromiter(free_ids(taken), np.int64, numbers.max() + 1)[numbers])

    @property
    def topics(self) -> list[int]:
        return np.unique(self.owners).tolist()

    def closeness(self, batch: Batch, topics: Array) -> Array:
        """(N, K) how near each region is to each topic's nearest cluster; comparable within a row."""
        near = (batch.points * self.scales) @ self.centres.T * 2 - (self.centres**2).sum(1)
        return np.column_stack([near[:, self.owners == topic].max(1, initial=-1e4) for topic in topics])

    def merged(self, topics: Collection[int], into: int) -> Self:
        return replace(self, owners=np.where(np.isin(self.owners, list(topics)), into, self.owners))

    def without(self, topics: Collection[int]) -> Self:
        """The clusters of these topics go to their nearest other topic, and the ids close up."""
        kept = np.flatnonzero(~np.isin(self.owners, list(topics)))
        owners = self.owners[kept[nearest(self.centres, self.centres[kept])]]
        owners[kept] = self.owners[kept]
        return replace(self, owners=np.unique(owners, return_inverse=True)[1] + 1)

    def unchanged_from(self, old: "Discovery") -> list[int]:
        """The topics that have the same clusters as in `old`."""
        return [
            topic
            for topic in self.topics
            if np.array_equal(self.centres[self.owners == topic], old.centres[old.owners == topic])
        ]

    def split(self, topic: int, new: int) -> Self:
        own = np.flatnonzero(self.owners == topic)
        if len(own) < 2:
            raise RtmError(
                f"Topic {topic} cannot be split further. Paint a part of it as a new class instead."
            )
        owners = self.owners.copy()
        owners[own[cut(self.directions[own], self.masses[own], 2) == 1]] = new
        return replace(self, owners=owners)

    def recounted(self, count: int, taken: Collection[int]) -> Self:
        """With `count` topics, each keeping the id of the old one it shares most with, if still free."""
        numbers = cut(self.directions, self.masses, count)
        shared = one_hot(numbers, numbers.max() + 1).T @ (
            (self.owners[:, None] == self.topics) * self.masses[:, None]
        )
        ids, fresh = np.zeros(len(shared), np.int64), free_ids(taken)
        while shared.any():
            topic, old = np.unravel_index(shared.argmax(), shared.shape)
            ids[topic] = self.topics[old]
            shared[topic] = shared[:, old] = 0
        return replace(self, owners=np.array([kept or next(fresh) for kept in ids])[numbers])

    def with_rest(self, kept: Collection[int], rest: "Discovery") -> "Discovery":
        """The `kept` topics of this discovery, and all those of `rest`."""
        own = np.isin(self.owners, list(kept))
        rows = np.flatnonzero(own[self.clusters])
        share = self.masses[~own].sum() / rest.masses.sum() or 1
        anchors = Batch.join([self.anchors.loose(rows), rest.anchors])
        return Discovery(
            np.vstack([self.centres[own], rest.centres]),
            np.vstack([self.directions[own], rest.directions]),
            np.concatenate([self.masses[own], rest.masses * share]),
            np.concatenate([self.owners[own], rest.owners]),
            np.concatenate([(np.cumsum(own) - 1)[self.clusters[rows]], rest.clusters + own.sum()]),
            self.scales,
            anchors.loose(np.arange(len(anchors))),
        )

    def to_arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in _PLAIN} | nest("anchors", self.anchors.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        if not arrays:
            return None
        return cls(
            anchors=Batch.from_arrays(unnest("anchors", arrays)), **{name: arrays[name] for name in _PLAIN}
        )


def _comparable(points: Array, pool: Batch) -> Array:
    """Unit vectors, less much of each image's mean if the images are alike.

    Where little of the variance lies between images, that part is stain or lighting, and would give each
    batch of images topics of its own. Where much does, it is what the images show.
    """
    points = points - points.mean(0)
    documents = np.unique(pool.documents, return_inverse=True)[1]
    means = member_means(points, np.ones(len(points)), documents)[documents]
    between = np.sum(means**2) / (np.sum(points**2) + 1e-12)
    return unit(points - means * np.float32(np.interp(between, [0.27, 0.42], [_CENTRING, 0])))


def _diffused(centres: Array, masses: Array) -> Array:
    """Each cluster's direction, drawn towards its neighbours', so that chains of them hold together."""
    directions = unit(centres - np.average(centres, 0, masses)).astype(np.float32)
    likeness = directions @ directions.T
    reach = np.sort(likeness, axis=1)[:, -min(_NEIGHBOURS, len(centres) // 32 + 1)]
    near = (likeness >= reach[:, None]) | (likeness >= reach)
    walk = near * np.maximum(likeness, 1e-3) ** 2 * masses
    walk = (walk / walk.sum(1, keepdims=True)).astype(np.float32)
    return unit(walk @ directions)


def free_ids(taken: Collection[int]) -> Iterator[int]:
    return (candidate for candidate in count_from(1) if candidate not in taken)
