"""Strokes, names and unlabelled regions, joined into the one batch that a fit learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.discovery.clusters import Discovery
from rtm_core.model.factors.labels import label_term, painted_pixels
from rtm_core.model.recipe import Recipe
from rtm_core.model.sampling import Part
from rtm_core.model.training.claims import claimed
from rtm_core.numerics import one_hot

_SURE_PIXELS = 16
"""A region with fewer painted pixels counts for less."""
_TOPIC_WEIGHT = 10.0
"""A discovered topic's anchors weigh about as much as this many painted regions: one stroke."""
_ANCHOR_HOLD = 1.5
"""The logit by which an anchor prefers its own topic."""
_BALANCE = 0.5
"""0 weighs classes by their size, and 1 makes them all equal."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """N regions: those sampled from documents, then the anchors of discovered topics as one more document."""

    batch: Batch
    classes: Array
    """(K,) the class of each topic, or 0."""
    labels: Array
    """(N, K) log L."""
    start: Array
    """(N, K) the topics to begin from; only rows with a weight count."""
    weights: Array
    """(N,) 0 for a region that nothing is known about."""
    painted: Array
    """(N,) whether the user labelled the region."""
    anchors: int
    dense: Array
    """(D,) whether a document's labels are a mask, which shows what the image lacks and where things are."""

    def weights_for(self, posterior: Array, recipe: Recipe) -> Array:
        """The weights once the unlabelled regions have guesses to learn from."""
        free = self.weights == 0
        if not recipe.weighted or not recipe.unlabelled_share or not free.any():
            return self.weights + free * (recipe.unlabelled_share > 0)
        weights = self.weights.copy()
        guesses = _balanced(np.ones(free.sum()), posterior[free])
        weights[free] = guesses * min(recipe.unlabelled_share * self.weights.sum() / guesses.sum(), 1)
        return weights


def compose(
    parts: Sequence[Part], discovery: Discovery | None, topics: Array, classes: Array, recipe: Recipe
) -> TrainingSet:
    batch = Batch.join([part.batch for part in parts])
    counts = [painted_pixels(part.votes, len(part.batch), classes) for part in parts]
    labels = np.concatenate(
        [label_term(count, classes, recipe, part.complete) for part, count in zip(parts, counts, strict=True)]
    )
    pixels = np.concatenate(counts)
    painted: Array = pixels.max(1) > 0
    dense = np.array([part.dense for part in parts])
    start = _starting_topics(batch, pixels, discovery, topics, classes)
    weights = painted.astype(np.float32)
    if recipe.weighted and painted.any():
        sureness = np.minimum(pixels[painted].max(1) / _SURE_PIXELS, 1)
        weights[painted] = _balanced(sureness, start[painted] @ _same_class(classes))
    if discovery is None or not (recipe.weighted or classes.any()):
        weights = weights if discovery is None else np.ones(len(batch), np.float32)
        return TrainingSet(batch, classes, labels, start, weights, painted, 0, dense)

    strokes = np.flatnonzero(painted)
    owners = claimed(
        discovery, batch.loose(strokes), start[strokes] * weights[strokes, None], topics, classes
    )
    own = one_hot(owners[discovery.clusters], len(topics))
    weight = _TOPIC_WEIGHT * len(discovery.topics) / len(discovery.clusters) if recipe.weighted else 1
    return TrainingSet(
        Batch.join([batch, discovery.anchors]),
        classes,
        np.vstack([labels, (own - 1) * np.float32(_ANCHOR_HOLD * recipe.appearance_weight)]),
        np.vstack([start, own]),
        np.concatenate([weights, np.full(len(own), weight, np.float32)]),
        np.pad(painted, (0, len(own))),
        len(own),
        np.append(dense, False),
    )


def _same_class(classes: Array) -> Array:
    """(K, K) ones where two topics share a class; an unnamed topic shares with itself alone."""
    owners = np.where(classes > 0, classes, -1 - np.arange(len(classes)))
    return (owners[:, None] == owners).astype(np.float32)


def _balanced(weights: Array, shares: Array) -> Array:
    """Weights with the same total, raised for the regions of rare columns of `shares` (N, K)."""
    masses = weights @ shares + 1e-3 * weights.sum()
    balanced = weights * (shares * masses**-_BALANCE).sum(1) / shares.sum(1)
    return (balanced * weights.sum() / balanced.sum()).astype(np.float32)


def _starting_topics(
    batch: Batch, pixels: Array, discovery: Discovery | None, topics: Array, classes: Array
) -> Array:
    """Painted pixels go to the nearest topic of their class; an unpainted region, to the nearest of all."""
    if discovery is None:
        near = np.zeros_like(pixels) - np.arange(len(topics))
    else:
        near = discovery.closeness(batch, topics) - 1e-3 * np.arange(len(topics))
    best = np.column_stack([near[:, same > 0].max(1) for same in _same_class(classes)])
    shares = np.where(
        pixels.any(1, keepdims=True), pixels * (near == best), one_hot(near.argmax(1), len(topics))
    )
    return (shares / shares.sum(1, keepdims=True)).astype(np.float32)
