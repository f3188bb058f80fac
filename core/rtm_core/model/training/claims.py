"""Strokes take over the clusters of a discovered topic that resemble theirs.

Left as they were, the clusters' thousands of anchors would outvote the strokes.
"""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.discovery.clusters import Discovery
from rtm_core.numerics import one_hot, unit

_LEAST_CLAIM = 0.7
"""The painted weight that a class needs on a topic to claim any of it; a slip of the brush has less."""
_LEAST_HIT = 0.15
"""The painted weight that makes a cluster speak for a class."""
_NAMED_HOLD, _UNNAMED_HOLD, _LEAST_HOLD = 0.15, -0.2, 0.45
"""Cosines. A stroke takes a cluster by resembling it more than its topic does, plus the topic's hold."""
_SPREADING, _SPREADING_LEAD = 3, 0.1
"""Once two classes are painted, the user has shown what differs. Each then spreads through an unnamed topic
from all that it has won there, for this many steps and with this much added to its cosine."""


def claimed(discovery: Discovery, strokes: Batch, votes: Array, topics: Array, classes: Array) -> Array:
    """The topic column that each cluster teaches, given the strokes' weights for each column (N, K)."""
    owners = np.searchsorted(topics, discovery.owners)
    tally = one_hot(discovery.cluster_of(strokes), len(owners)).T @ votes
    contrasted = len(np.unique(classes[tally.any(0)])) > 1
    for topic in np.unique(owners[tally.any(1)]).tolist():
        own = np.flatnonzero(discovery.owners == topics[topic])
        claims = tally[own] * (tally[own].sum(0) >= _LEAST_CLAIM)
        said = np.where(claims.max(1) >= _LEAST_HIT, claims.argmax(1), -1)
        said[(said >= 0) & (classes[said] == classes[topic])] = topic
        named = classes[topic] > 0
        steps = _SPREADING if contrasted and not named else 0
        owners[own] = _divide(discovery.directions[own], discovery.masses[own], said, topic, named, steps)
    return owners


def _divide(directions: Array, masses: Array, said: Array, topic: int, named: bool, steps: int) -> Array:
    """Share one topic's clusters among the columns that strokes `said`, −1 where none did."""
    columns = np.unique(np.append(said[said >= 0], topic))
    likeness = directions @ directions.T
    bids = np.column_stack([likeness[:, said == column].max(1, initial=-1) for column in columns])
    hold = directions @ unit(masses @ directions) + (_NAMED_HOLD if named else _UNNAMED_HOLD)
    bids[:, columns == topic] = np.maximum(bids[:, columns == topic], np.maximum(hold, _LEAST_HOLD)[:, None])
    for _ in range(steps):
        won = unit((one_hot(bids.argmax(1), len(columns)) * masses[:, None]).T @ directions)
        bids = np.where(columns == topic, bids, np.maximum(bids, directions @ won.T + _SPREADING_LEAD))
    return columns[bids.argmax(1)]
