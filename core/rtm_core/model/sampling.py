"""The bounded sample of a collection that a fit sees."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.model.batch import Batch
from rtm_core.model.corpus import Corpus, Supervision, Votes
from rtm_core.model.recipe import Recipe
from rtm_core.model.space import NO_DATA, Space
from rtm_core.model.strokes import stroke_trust
from rtm_core.numerics import draw, interleaved, spread, spread_over
from rtm_core.progress import Progress
from rtm_core.regions.table import RegionTable

_PATCH = 10
"""Unlabelled regions are drawn in patches of this many, so that they have neighbours."""
_MOST_PER_CLASS = 256
_LEAST_SHARE = 64
"""Of the labelled regions, for one document. Rather than give each less, some documents are left out."""
_SHOWN_REGIONS = (400, 128, 64, 32)
"""From each painted document, the latest first; the last figure serves all older ones."""
_DENSE = 0.25
"""Labels that cover this share of an image are a mask, not strokes."""
_SPECK = 0.005
"""A class that covers less of an image may have been left there unseen."""
_NO_VOTES = Votes(*np.zeros((3, 0), np.int64))


@dataclass(frozen=True, eq=False)
class Part:
    """The N sampled regions of one document."""

    document: int
    rows: Array
    """(N,) in the document's table."""
    batch: Batch
    votes: Votes
    """By row of `batch`."""
    trust: Array
    """(N,) the weight of each region's label, 0 if it has none."""
    core: Array
    """(N,) whether its label is taken on trust, as opposed to one at the end of a stroke."""
    shown: Array
    """(N,) the class on screen when the document was painted; 0 where that was not sampled."""
    complete: Array | None
    """The classes painted, if they are all that the image holds."""
    dense: bool


class _Request(NamedTuple):
    """How many regions of each sort to take from a document."""

    free: int
    per_class: int
    shown: int
    complete: bool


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
        wanted = {}
        for document, request in _requests(len(corpus), supervision, recipe, space).items():
            votes = supervision.votes.get(document, _NO_VOTES) if request.per_class else _NO_VOTES
            shown = supervision.shown[document] if request.shown else _NO_VOTES
            key = document, corpus.keys[document], space, votes.digest, shown.digest, seed, request
            wanted[key] = document, votes, shown, request
        parts = {key: self._parts[key] for key in wanted if key in self._parts}
        missing = [key for key in wanted if key not in parts]
        for done, (key, table) in enumerate(
            zip(missing, corpus.load([key[0] for key in missing]), strict=True)
        ):
            parts[key] = _part(table, space, np.random.default_rng([seed, key[0]]), *wanted[key])
            progress("Reading regions", done + 1, len(missing))
        self._parts = parts
        if not any(len(part.batch) for part in parts.values()):
            raise RtmError(NO_DATA)
        return [parts[key] for key in wanted if len(parts[key].batch)]


def _requests(documents: int, supervision: Supervision, recipe: Recipe, space: Space) -> dict[int, _Request]:
    regions = recipe.labelled_regions * space.appetite
    painted = _labelled_documents(supervision, regions)
    free = {
        *spread(documents, recipe.pool_documents).tolist(),
        *spread_over(sorted(supervision.categories), 2000),
    }
    budget = max(recipe.pool_regions // len(free), 3 * _PATCH)
    # A power of two, so that painting one more image seldom changes the other images' samples.
    shares = sum(len(supervision.votes[document].present) for document in painted)
    per_class = int(np.clip(regions >> shares.bit_length(), 1, _MOST_PER_CLASS))
    ages, requests = supervision.ages, {}
    for document in sorted(free | painted):
        complete = document in supervision.complete and document in painted
        shown = document in ages and document in painted
        requests[document] = _Request(
            free=budget if document in free or complete else 0,
            per_class=_MOST_PER_CLASS if ages.get(document) == 0 else per_class * (document in painted),
            shown=_SHOWN_REGIONS[min(ages[document], len(_SHOWN_REGIONS) - 1)] if shown else 0,
            complete=complete,
        )
    return requests


def _labelled_documents(supervision: Supervision, regions: int) -> set[int]:
    """As many as share this many regions: the latest corrections, then some of each class in turn."""
    votes, by_class = supervision.votes, defaultdict(list)
    for document in sorted(votes):
        for painted_class in votes[document].present:
            by_class[painted_class].append(document)
    in_turn = chain.from_iterable(zip_longest(*map(interleaved, by_class.values())))
    corrected = list(supervision.ages)[: regions // _LEAST_SHARE // 2]
    ordered = [document for document in dict.fromkeys(chain(corrected, in_turn)) if document in votes]
    needed = np.cumsum([min(len(votes[document].regions), _LEAST_SHARE) for document in ordered])
    return set(ordered[: np.searchsorted(needed, regions, "right")])


def _part(
    table: RegionTable,
    space: Space,
    rng: np.random.Generator,
    document: int,
    votes: Votes,
    shown: Votes,
    request: _Request,
) -> Part:
    dense = bool(votes.pixels.sum() > _DENSE * table.sizes.sum())
    trust, core = np.zeros(len(table), np.float32), np.zeros(len(table), bool)
    if dense and not request.shown:
        trust[votes.regions], core[votes.regions] = 1, True
    else:
        weights, central = stroke_trust(table, votes)
        order = np.argsort(votes.pixels)  # A region with two classes is left with its main one's.
        trust[votes.regions[order]], core[votes.regions[order]] = weights[order], central[order]
    order = draw(votes.pixels, len(votes.pixels), rng)
    painted = [
        votes.regions[order[votes.classes[order] == one][: request.per_class]] for one in votes.present
    ]
    on_screen = _shown_sample(table, shown, trust == 0, request.shown, rng)
    rows = np.unique(
        np.concatenate([_patches(table, request.free, rng), *painted, np.flatnonzero(on_screen)])
    )
    kept = np.isin(votes.regions, rows)
    return Part(
        document=document,
        rows=rows,
        batch=space.embed(table, rows),
        votes=Votes(np.searchsorted(rows, votes.regions[kept]), votes.classes[kept], votes.pixels[kept]),
        trust=trust[rows],
        core=core[rows],
        shown=on_screen[rows],
        complete=np.array(votes.present) if request.complete else None,
        dense=dense,
    )


def _shown_sample(
    table: RegionTable, shown: Votes, unpainted: Array, count: int, rng: np.random.Generator
) -> Array:
    """(R,) the class of `count` regions that lie within one, about as many of each class; 0 for the rest."""
    areas = np.bincount(shown.classes, shown.pixels)[shown.classes]
    plain = (shown.pixels > 0.9 * table.sizes[shown.regions]) & (areas > _SPECK * table.sizes.sum())
    chosen = np.flatnonzero(plain & unpainted[shown.regions])
    chosen = chosen[draw(shown.pixels[chosen] / areas[chosen], count, rng)]
    classes = np.zeros(len(table), np.int64)
    classes[shown.regions[chosen]] = shown.classes[chosen]
    return classes


def _patches(table: RegionTable, budget: int, rng: np.random.Generator) -> Array:
    if len(table) <= budget or not budget:
        return np.arange(min(len(table), budget))
    seeds = table.centres[rng.choice(len(table), budget // _PATCH, replace=False)]
    distances = (table.centres**2).sum(1) - 2 * seeds @ table.centres.T
    return np.argpartition(distances, _PATCH - 1, axis=1)[:, :_PATCH].ravel()
