"""Labels, examples, hints and unlabelled regions, joined into the one batch that a fit learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.corpus import Supervision
from rtm_core.model.discovery.clusters import Discovery
from rtm_core.model.discovery.examples import Examples
from rtm_core.model.factors.labels import label_term, painted_pixels
from rtm_core.model.factors.nesting import class_scores, owners_of
from rtm_core.model.origins import Inherited, Origins
from rtm_core.model.recipe import Recipe
from rtm_core.model.sampling import Part
from rtm_core.model.strokes import agreement
from rtm_core.model.training.hints import unless_alike, unless_near, unless_same
from rtm_core.numerics import one_hot, spread

# Weights are in painted regions, of which a stroke has up to ten.
_EXAMPLE_WEIGHT = 2.0
_TOPIC_WEIGHT = 15.0
"""Of a discovered topic's anchors together. More keeps topics in place, but resists strokes longer."""
_INHERITED_WEIGHT = 0.5
_SHOWN_WEIGHT, _JUST_SHOWN_WEIGHT = 20.0, 500.0
"""Of what one image showed. The image just painted has the second as well, which halves with each later one:
it must keep its looks now, but later models know better than the one that it showed."""
_UNSHOWN_REACH = 1.4
"""What an older image showed yields this much more readily to a class that it did not show at all."""
_ANCHORS = 800
"""Enough to keep named topics in place. Discovery itself uses all of them."""
_SURE_REGIONS = 600


class Source(IntEnum):
    """Why a region is in the training set."""

    UNLABELLED = 0
    CORE = 1
    """Under the middle of a stroke, or in a mask."""
    END = 2
    """Under the rest of a stroke, where the hand may have slipped."""
    SHOWN = 3
    EXAMPLE = 4
    STRUCK = 5
    ANCHOR = 6
    """Stands for a discovered topic, or for another project's model."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """N regions: those sampled from documents, then any from the `Origins` as one more document."""

    batch: Batch
    classes: Array
    """(K,) the class of each topic, or 0."""
    labels: Array
    """(N, K) log L."""
    start: Array
    """(N, K) the topics to begin from; only rows with a weight count."""
    weights: Array
    """(N,) 0 for a region that nothing is known about."""
    sources: Array
    """(N,) each a `Source`."""
    dense: Array
    """(D,) whether a document's labels are a mask, which shows what the image lacks and where things are."""

    @cached_property
    def painted(self) -> Array:
        """(N,) whether the user labelled the region."""
        return (self.sources == Source.CORE) | (self.sources == Source.END)

    @cached_property
    def owners(self) -> Array:
        return owners_of(self.classes)

    def by_class(self, shares: Array) -> Array:
        """Sum (N, K) over the topics of each class."""
        return shares @ one_hot(self.owners, self.owners.max() + 1)

    def weights_for(self, posterior: Array, recipe: Recipe) -> Array:
        """The weights once the unlabelled regions have guesses to learn from."""
        free = (self.sources == Source.UNLABELLED) & (self.weights == 0)
        if not recipe.weighted or not recipe.unlabelled_share or not free.any():
            return self.weights + free * (recipe.unlabelled_share > 0)
        weights = self.weights.copy()
        guesses = _balanced(np.ones(free.sum()), self.by_class(posterior[free]), 0.5)
        weights[free] = guesses * min(
            recipe.unlabelled_share * self.weights[self.sources != Source.SHOWN].sum() / guesses.sum(), 1
        )
        return weights


def compose(
    parts: Sequence[Part], origins: Origins, topics: dict[int, int], supervision: Supervision, recipe: Recipe
) -> TrainingSet:
    """`topics` gives the class of each topic id, or 0."""
    ids, classes = np.array(list(topics)), np.array(list(topics.values()))
    examples = _from_documents(parts, origins.discovery, ids, classes, recipe)
    examples = _with_origins(examples, origins, ids, supervision.struck, recipe)
    if not recipe.weighted:
        known = examples.sources != (Source.STRUCK if origins.discovery else Source.UNLABELLED)
        return replace(examples, weights=known.astype(np.float32))
    discovered = np.isin(ids, origins.discovery.topics if origins.discovery else [])
    weighing = _Weighing(examples, examples.batch.points * origins.space.scales())
    weighing.strokes()
    weighing.origins(classes[discovered])
    for index, part in enumerate(parts):
        if part.document in supervision.ages:
            weighing.shown(index, supervision.ages[part.document])
    return replace(examples, weights=weighing.weights)


def _from_documents(
    parts: Sequence[Part], discovery: Discovery | None, topics: Array, classes: Array, recipe: Recipe
) -> TrainingSet:
    batch = Batch.join([part.batch for part in parts])
    said, labels = np.zeros((2, len(batch), len(topics)), np.float32)
    for part, end in zip(parts, np.cumsum([len(part.batch) for part in parts]), strict=True):
        if len(part.votes.regions):
            own = slice(end - len(part.batch), end)
            said[own] = painted_pixels(part.votes, len(part.batch), classes)
            labels[own] = label_term(said[own], classes, recipe, part.complete, part.dense)
    trust, core, shown = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("trust", "core", "shown")
    )
    painted = said.any(1)
    hinted = np.isin(shown, classes[classes > 0]) & recipe.weighted
    said[hinted] = shown[hinted, None] == classes
    labels[hinted] = label_term(said[hinted], classes, recipe)
    sure = painted & (core | recipe.hard_labels | (not recipe.weighted))
    sources = np.select([sure, painted, hinted], [Source.CORE, Source.END, Source.SHOWN], Source.UNLABELLED)
    start, rows = np.zeros_like(said), np.flatnonzero(painted | hinted | (not recipe.weighted))
    start[rows] = _starting_topics(batch.loose(rows), said[rows], discovery, topics, classes)
    dense = np.array([part.dense for part in parts])
    return TrainingSet(batch, classes, labels, start, trust * painted, sources, dense)


class _Loose(NamedTuple):
    """Regions that belong to no sampled document, each with its topic id, weight and `Source`."""

    regions: Batch
    topics: Array
    weights: Array
    sources: Array


def _examples(examples: Examples, topics: Array, classes: Array, struck: frozenset[str]) -> _Loose:
    """Those of named topics, and those that were struck out."""
    out = np.isin(examples.ids, list(struck))
    used = np.isin(examples.topics, topics[classes > 0]) | (out & np.isin(examples.topics, topics))
    _, first, patches = np.unique(examples.ids, return_index=True, return_inverse=True)
    used &= (
        np.arange(len(used)) - first[patches]
    ) % 3 == 0  # A patch's regions are alike, so a third will do.
    examples, out = examples.take(used), out[used]
    _, patches, sizes = np.unique(examples.ids, return_inverse=True, return_counts=True)
    sources = np.where(out, Source.STRUCK, Source.EXAMPLE)
    return _Loose(examples.regions, examples.topics, ~out * _EXAMPLE_WEIGHT / sizes[patches], sources)


def _anchors(discovery: Discovery, every: bool) -> _Loose:
    owners = discovery.owners[discovery.clusters]
    rows = np.arange(len(owners)) if every else _some_of_each(owners, _ANCHORS)
    stands_for = np.bincount(owners)[owners[rows]] / np.bincount(owners[rows])[owners[rows]]
    weights = _TOPIC_WEIGHT * len(discovery.topics) * stands_for / len(owners)
    return _Loose(discovery.anchors.loose(rows), owners[rows], weights, np.full(len(rows), Source.ANCHOR))


def _inherited(inherited: Inherited, topics: Array) -> _Loose:
    rows = np.flatnonzero(np.isin(inherited.topics, topics))
    weights, sources = np.full(len(rows), _INHERITED_WEIGHT), np.full(len(rows), Source.ANCHOR)
    return _Loose(inherited.regions.loose(rows), inherited.topics[rows], weights, sources)


def _with_origins(
    known: TrainingSet, origins: Origins, topics: Array, struck: frozenset[str], recipe: Recipe
) -> TrainingSet:
    found = []
    if origins.examples:
        found.append(_examples(origins.examples, topics, known.classes, struck))
    if origins.discovery and recipe.weighted:
        found.append(_anchors(origins.discovery, every=not known.classes.any()))
    if origins.inherited:
        found.append(_inherited(origins.inherited, topics))
    if not any(len(each.regions) for each in found):
        return known
    regions = Batch.join([each.regions for each in found])
    start = (np.concatenate([each.topics for each in found])[:, None] == topics).astype(np.float32)
    return TrainingSet(
        batch=Batch.join([known.batch, regions.loose(np.arange(len(regions)))]),
        classes=known.classes,
        labels=np.vstack([known.labels, label_term(start, known.classes, recipe)]),
        start=np.vstack([known.start, start]),
        weights=np.concatenate([known.weights, *(each.weights for each in found)], dtype=np.float32),
        sources=np.concatenate([known.sources, *(each.sources for each in found)]),
        dense=np.append(known.dense, False),
    )


class _Weighing:
    """Weighs each source of evidence against the labels that are sure."""

    def __init__(self, examples: TrainingSet, points: Array) -> None:
        self.examples, self.points, self.weights = examples, points, examples.weights.copy()
        self.topics = examples.start.argmax(1)
        self.classes = examples.classes[self.topics]
        cores = self._rows(Source.CORE)
        self.sure = cores[_some_of_each(self.classes[cores], _SURE_REGIONS)]

    def strokes(self) -> None:
        """Every painted class weighs the same, and the end of a stroke counts as far as the cores agree."""
        examples, points, classes = self.examples, self.points, self.classes
        if (painted := examples.painted).any():
            self.weights[painted] = _balanced(
                self.weights[painted], examples.by_class(examples.start[painted]), 1
            )
        if len(ends := self._rows(Source.END)):
            named = self._rows(Source.EXAMPLE)
            sure = np.concatenate([self.sure, named[spread(len(named), _SURE_REGIONS // 2)]])
            self.weights[ends] *= agreement(points[sure], classes[sure], points[ends], classes[ends])

    def origins(self, discovered: Array) -> None:
        """Anchors yield to every label and struck example. Examples, which the user saw, yield only to the
        classes that no `discovered` topic has: those must be hiding inside other topics.
        """
        anchors, named, struck = map(self._rows, (Source.ANCHOR, Source.EXAMPLE, Source.STRUCK))
        opposed = [self._opposed(anchors, self.sure), self.topics[anchors, None] == self.topics[struck]]
        rivals = self.points[np.concatenate([self.sure, struck])]
        self.weights[anchors] *= unless_alike(
            self.points[anchors], self.topics[anchors], rivals, np.hstack(opposed)
        )
        hidden = self.sure[~np.isin(self.classes[self.sure], discovered)]
        self.weights[named] *= unless_alike(
            self.points[named], self.topics[named], self.points[hidden], self._opposed(named, hidden)
        )

    def shown(self, document: int, age: int) -> None:
        """What an image showed holds, but for what is near its strokes or like a class that it lacked.

        What is plainly the same thing as a stroke gives its weight to the stroke, which can then overrule
        the other images. `age` counts the documents that were painted after this one.
        """
        own = self.examples.batch.documents == document
        rows = np.flatnonzero(own & (self.examples.sources == Source.SHOWN))
        painted = np.flatnonzero(own & self.examples.painted & (self.weights > 0))
        unshown = self.sure[~np.isin(self.classes[self.sure], self.classes[rows])]
        points, classes, opposed = self.points[rows], self.classes[rows], self._opposed(rows, painted)
        each = (_SHOWN_WEIGHT + _JUST_SHOWN_WEIGHT * 0.5**age) / max(len(rows), 1)
        weights = each * unless_near(points, self.points[painted], opposed)
        rivalry = opposed * self.weights[painted]
        given = weights * (1 - unless_same(points, classes, self.points[painted], rivalry))
        self.weights[painted] += given @ (rivalry / (rivalry.sum(1, keepdims=True) + 1e-9))
        reach = _UNSHOWN_REACH if age else 1
        kept = unless_alike(points, classes, self.points[unshown], self._opposed(rows, unshown), reach)
        self.weights[rows] = (weights - given) * kept

    def _rows(self, source: Source) -> Array:
        return np.flatnonzero(self.examples.sources == source)

    def _opposed(self, these: Array, those: Array) -> Array:
        return self.classes[these, None] != self.classes[those]


def _some_of_each(kinds: Array, count: int) -> Array:
    """About `count` indices, spread over each of the `kinds` (N,), with a few of even the rarest."""
    rows = (np.flatnonzero(kinds == kind) for kind in np.unique(kinds))
    return np.concatenate(
        [np.arange(0), *(own[spread(len(own), count * len(own) // len(kinds) + 8)] for own in rows)]
    )


def _balanced(weights: Array, shares: Array, power: float) -> Array:
    """Weights with the same total, raised for rare columns of `shares` (N, C); a power of 1 evens them."""
    masses = weights @ shares + 1e-3 * weights.sum()
    balanced = weights * (shares * masses**-power).sum(1) / shares.sum(1)
    return (balanced * weights.sum() / balanced.sum()).astype(np.float32)


def _starting_topics(
    batch: Batch, pixels: Array, discovery: Discovery | None, topics: Array, classes: Array
) -> Array:
    """Painted pixels go to the nearest topic of their class; an unpainted region, to the nearest of all."""
    if discovery is None:
        near = np.zeros_like(pixels) - np.arange(len(topics))
    else:
        near = discovery.closeness(batch, topics) - 1e-3 * np.arange(len(topics))
    owners = owners_of(classes)
    best = class_scores(near, owners)[:, owners]
    shares = np.where(
        pixels.any(1, keepdims=True), pixels * (near == best), one_hot(near.argmax(1), len(topics))
    )
    return (shares / shares.sum(1, keepdims=True)).astype(np.float32)
