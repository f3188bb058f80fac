"""Merging many small clusters into topics."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.numerics import member_means, nearest, unit

_MASS_POWER = 0.18
_DISTINCT = 0.5
"""Left to itself, merging keeps apart the topics that are further apart than this cosine distance."""
_LEAST_SHARE = 0.08
"""Of an even share of the pixels."""
_FEWEST, _MOST = 6, 30
_SETTLING_STEPS = 4


def merge_order(centres: Array, masses: Array) -> tuple[Array, Array]:
    """Join clusters two at a time: the (kept, absorbed) pairs in order, and the cosine distance of each.

    The cost is the cosine distance times a low power of the smaller mass. Ward's power of 1 would cut big
    classes in pieces to even out the sizes, as k-means does.
    """
    centres, masses = centres.astype(np.float64), masses.astype(np.float64)
    directions, alive = unit(centres), np.ones(len(masses), bool)

    def costs_of(index: int) -> Array:
        size = (masses * masses[index] / (masses + masses[index])) ** _MASS_POWER
        return np.where(
            alive & (np.arange(len(alive)) != index), (1 - directions @ directions[index]) * size, np.inf
        )

    costs = np.array([costs_of(index) for index in range(len(masses))])
    pairs, distances = [], []
    for _ in range(len(masses) - 1):
        kept, absorbed = divmod(int(costs.argmin()), len(masses))
        pairs.append((kept, absorbed))
        distances.append(1 - directions[kept] @ directions[absorbed])
        centres[kept] = np.average(centres[[kept, absorbed]], 0, masses[[kept, absorbed]])
        directions[kept], alive[absorbed] = unit(centres[kept]), False
        masses[kept] += masses[absorbed]
        costs[absorbed] = costs[:, absorbed] = np.inf
        costs[kept] = costs[:, kept] = costs_of(kept)
    return np.array(pairs, np.int64).reshape(-1, 2), np.array(distances)


def cut(centres: Array, masses: Array, count: int) -> Array:
    """The topic of each cluster, from 0 for the largest. With a `count` of 0, merging stops by itself.

    A few stray clusters are not worth a topic: they do not count, and join the nearest topic that does.
    """
    centres, masses = centres - np.average(centres, 0, masses), masses / masses.sum()
    pairs, distances = merge_order(centres, masses)
    levels = [np.arange(len(masses))]
    for kept, absorbed in pairs:
        levels.append(np.where(levels[-1] == absorbed, kept, levels[-1]))
    if not count:
        distinct = np.bincount(levels[int((distances <= _DISTINCT).sum())], masses)
        count = int(np.clip((distinct >= _LEAST_SHARE / _FEWEST).sum(), _FEWEST, _MOST))
    enough = [
        level for level in levels if (np.bincount(level, masses) >= _LEAST_SHARE / count).sum() == count
    ]
    _, topics = np.unique(enough[-1] if enough else levels[max(len(masses) - count, 0)], return_inverse=True)
    means, largest = (
        unit(member_means(centres, masses, topics)),
        np.argsort(-np.bincount(topics, masses))[:count],
    )
    hosts = (means @ means[largest].T).argmax(1)
    hosts[largest] = np.arange(len(largest))
    topics = _settled(centres, masses, hosts[topics])
    return np.argsort(np.argsort(-np.bincount(topics, masses), kind="stable"))[topics]


def _settled(centres: Array, masses: Array, topics: Array) -> Array:
    """Let clusters move to the nearest topic, which mends early merges and frees an object of its halo."""
    for _ in range(_SETTLING_STEPS):
        moved = nearest(centres, member_means(centres, masses, topics))
        if len(np.unique(moved)) <= topics.max():
            break
        topics = moved
    return topics
