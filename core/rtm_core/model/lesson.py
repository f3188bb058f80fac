"""Strokes, names and unlabelled regions, joined into the one batch that a fit learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.discovery import Discovery
from rtm_core.model.kernels import gaussian
from rtm_core.model.labels import label_term, painted_pixels
from rtm_core.model.numerics import one_hot
from rtm_core.model.recipe import Recipe
from rtm_core.model.sampling import Part

T = dict(w=1.0, anchor=0.1, hold=3.0, drop=0.9, bal=0.5, ubal=0.6, abal=0.25, full=16)


@dataclass(frozen=True, eq=False)
class Lesson:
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
        guesses = _balanced(np.ones(free.sum()), posterior[free], T["ubal"])
        weights[free] = guesses * min(recipe.unlabelled_share * self.weights.sum() / guesses.sum(), 1)
        return weights


def compose(
    parts: Sequence[Part], discovery: Discovery | None, topics: Array, classes: Array, recipe: Recipe
) -> Lesson:
    batch = Batch.join([part.batch for part in parts])
    counts = [painted_pixels(part.votes, len(part.batch), classes) for part in parts]
    labels = np.concatenate(
        [
            label_term(count, classes, recipe.hard_labels, part.complete)
            for part, count in zip(parts, counts, strict=True)
        ]
    )
    pixels = np.concatenate(counts)
    painted, dense = pixels.any(1), np.array([part.dense for part in parts])
    start = _starting_topics(batch, pixels, discovery, topics, classes)
    weights = painted.astype(np.float32)
    if recipe.weighted and painted.any():
        sureness = np.minimum(pixels[painted].max(1) / T["full"], 1)
        weights[painted] = _balanced(sureness, start[painted] @ _same_class(classes), T["bal"])
    if discovery is None or not (recipe.weighted or classes.any()):
        weights = weights if discovery is None else np.ones(len(batch), np.float32)
        return Lesson(batch, classes, labels, start, weights, painted, 0, dense)

    owners = np.searchsorted(topics, discovery.owners[discovery.clusters])
    rows = _uncontested(
        discovery, owners, batch.loose(np.flatnonzero(painted)), start[painted], topics, classes
    )
    own = one_hot(owners[rows], len(topics))
    held = _balanced(
        np.full(len(rows), T["anchor"] if recipe.weighted else 1), own, T["abal"] * recipe.weighted
    )
    return Lesson(
        Batch.join([batch, discovery.anchors.loose(rows)]),
        classes,
        np.vstack([labels, (own - 1) * np.float32(T["hold"] * recipe.appearance_weight)]),
        np.vstack([start, own]),
        np.concatenate([weights, held]),
        np.pad(painted, (0, len(rows))),
        len(rows),
        np.append(dense, False),
    )


def _same_class(classes: Array) -> Array:
    """(K, K) ones where two topics share a class; an unnamed topic shares with itself alone."""
    return (((classes[:, None] == classes) & (classes > 0)) | np.eye(len(classes), dtype=bool)).astype(
        np.float32
    )


def _balanced(weights: Array, shares: Array, power: float) -> Array:
    """Weights with the same total, raised for the regions of rare columns of `shares` (N, K)."""
    masses = weights @ shares + 1e-3 * weights.sum()
    balanced = weights * (shares @ masses**-power) / shares.sum(1)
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


def _uncontested(
    discovery: Discovery, owners: Array, strokes: Batch, shares: Array, topics: Array, classes: Array
) -> Array:
    """The anchors that still stand for their topic.

    Strokes of another class on a topic take the anchors that resemble them as much as they do the topic.
    Left in, the anchors would outvote the strokes.
    """
    kept = np.ones(len(owners), bool)
    found, said = discovery.closeness(strokes, topics).argmax(1), classes[shares.argmax(1)]
    for topic in np.unique(found[said != classes[found]]):
        rows, here = np.flatnonzero(owners == topic), np.flatnonzero(found == topic)
        here = here[:: len(here) // 1000 + 1]
        scales = discovery.scales * np.float32(T["w"])
        points = discovery.anchors.points[rows] * scales
        likeness = gaussian(points, strokes.points[here] * scales)
        votes = one_hot(said[here], said.max() + 1)
        claims = likeness @ votes / (votes.sum(0) + 1)
        agreeing = np.arange(claims.shape[1]) == classes[topic]
        own = np.maximum(T["drop"] * gaussian(points, points).mean(1), claims[:, agreeing].sum(1))
        margin = own - claims[:, ~agreeing].max(1)
        kept[rows] = (margin > 0) | (margin == margin.max())
    return np.flatnonzero(kept)
