"""The bounded sample of a collection that a fit sees."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.corpus import Corpus, Supervision, Votes
from rtm_core.model.recipe import Recipe
from rtm_core.model.space import Space
from rtm_core.numerics import draw, spread, spread_over
from rtm_core.progress import Progress
from rtm_core.regions.table import RegionTable

_PATCH = 10
"""Unlabelled regions are drawn in patches of this many, so that they have neighbours."""
_LABELLED_DOCUMENTS = 2000
_LABELLED_REGIONS = 2**15
_MOST_PER_CLASS = 256
_DENSE = 0.25
"""Labels that cover this share of an image are a mask, not strokes."""


@dataclass(frozen=True, eq=False)
class Part:
    """The sampled regions of one document."""

    document: int
    batch: Batch
    votes: Votes
    """By row of `batch`."""
    free: Array
    """(N,) whether each row was drawn regardless of labels."""
    complete: Array | None
    """The classes painted, if they are all that the image holds."""
    dense: bool


class Sampler:
    """Keeps the parts of the last sample, since between retrains few of them change."""

    def __init__(self) -> None:
        self._parts: dict[tuple[Any, ...], Part] = {}

    def draw(
        self,
        corpus: Corpus,
        space: Space,
        supervision: Supervision,
        recipe: Recipe,
        seed: int,
        progress: Progress,
    ) -> list[Part]:
        painted = spread_over(
            [d for d in sorted(supervision.votes) if len(supervision.votes[d].regions)], _LABELLED_DOCUMENTS
        )
        free = {
            *spread(len(corpus), recipe.pool_documents).tolist(),
            *spread_over(sorted(supervision.categories), 2000),
        }
        budget = max(recipe.pool_regions // len(free), 3 * _PATCH)
        # A power of two, so that painting one more image seldom changes the other images' samples.
        per_class = min(_LABELLED_REGIONS >> (3 * len(painted)).bit_length(), _MOST_PER_CLASS)
        wanted = {}
        for document in sorted({*free, *painted}):
            votes, complete = supervision.votes.get(document, _NO_VOTES), document in supervision.complete
            request = (
                budget if document in free or complete else 0,
                per_class if len(votes.regions) else 0,
                complete,
            )
            wanted[document, corpus.keys[document], space, _digest(votes), seed, request] = (
                document,
                votes,
                *request,
            )
        parts = {key: self._parts[key] for key in wanted if key in self._parts}
        missing = [key for key in wanted if key not in parts]
        for done, (key, table) in enumerate(
            zip(missing, corpus.load([key[0] for key in missing]), strict=True)
        ):
            parts[key] = _part(table, space, np.random.default_rng([seed, key[0]]), *wanted[key])
            progress("Reading regions", done + 1, len(missing))
        self._parts = parts
        return [parts[key] for key in wanted if len(parts[key].batch)]


_NO_VOTES = Votes(*np.zeros((3, 0), np.int64))


def _digest(votes: Votes) -> bytes:
    return hashlib.sha256(np.concatenate([votes.regions, votes.classes, votes.pixels]).tobytes()).digest()


def _part(
    table: RegionTable,
    space: Space,
    rng: np.random.Generator,
    document: int,
    votes: Votes,
    budget: int,
    per_class: int,
    complete: bool,
) -> Part:
    free = _patches(table, budget, rng)
    classes = np.unique(votes.classes)
    order = draw(votes.pixels, len(votes.pixels), rng)
    painted = [
        votes.regions[order[votes.classes[order] == painted_class][:per_class]] for painted_class in classes
    ]
    rows = np.unique(np.concatenate([free, *painted]))
    kept = np.isin(votes.regions, rows)
    own = Votes(np.searchsorted(rows, votes.regions[kept]), votes.classes[kept], votes.pixels[kept])
    complete = complete and len(classes) > 0
    dense = complete or bool(votes.pixels.sum() > _DENSE * table.sizes.sum())
    return Part(
        document, space.embed(table, rows), own, np.isin(rows, free), classes if complete else None, dense
    )


def _patches(table: RegionTable, budget: int, rng: np.random.Generator) -> Array:
    if len(table) <= budget or not budget:
        return np.arange(min(len(table), budget))
    seeds = table.centres[rng.choice(len(table), budget // _PATCH, replace=False)]
    distances = (table.centres**2).sum(1) - 2 * seeds @ table.centres.T
    return np.argpartition(distances, _PATCH - 1, axis=1)[:, :_PATCH].ravel()
