"""Questions: small patches for the user to classify, chosen to teach the model most."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.window import Window
from rtm_core.numerics import draw, spread_over
from rtm_core.progress import Progress, silent
from rtm_core.project.insight.places import Patch, Place, owned_sizes
from rtm_core.project.pipeline.training_data import TrainingData
from rtm_core.project.snapshot import Snapshot

if TYPE_CHECKING:
    from rtm_core.model.corpus import Votes
    from rtm_core.model.questions import Candidates
    from rtm_core.model.space import Space

STAGE = "Looking for a question"
CANDIDATES = 1500
DOCUMENTS = 256
UNPREPARED = 4
"""A question waits for the features of this many tiles at most. With more, it keeps to the prepared ones."""
ROUND = 200
"""After this many questions the candidates are drawn afresh."""
LABELLED_DOCUMENTS, LABELLED_REGIONS = 400, 128


@dataclass(frozen=True, eq=False)
class Question:
    """A patch to classify. `Questions.answer` labels it."""

    place: Place
    """A pixel in the middle of the patch."""
    window: Window
    mask: Array
    """(H, W) bool over `window`: the pixels that an answer labels."""
    guess: int | None
    """The id of the class that the model gives most of the patch, if any."""


def next_question(snapshot: Snapshot, seen: Sequence[Place] = (), progress: Progress = silent) -> Question:
    """The question whose answer should help most. `seen` are the places of those asked already."""
    from rtm_core.model.patches import grow_patch

    if not snapshot.images:
        raise RtmError("There are no images to label. Add images to the project first.")
    if not snapshot.state.model_is_current():
        snapshot = Snapshot(snapshot.state.but(model=None), snapshot.workspace)
    pool = _pool(snapshot, len(seen) // ROUND, progress)
    votes = pool.data.supervision({}).votes
    covered = pool.covered(votes, seen)
    worth = pool.candidates.worth(covered, _class_scores(snapshot, pool.candidates))
    for candidate in np.argsort(-worth, kind="stable").tolist():
        document, seed = int(pool.documents[candidate]), int(pool.rows[candidate])
        labelled = votes[document].regions if document in votes else np.arange(0)
        if covered[candidate] < 1 and seed not in labelled:
            break
    else:
        raise RtmError("There is nothing left to ask about: everything is labelled or was skipped.")
    tile = pool.data.tiles[document]
    table = pool.data.documents.table(tile)
    allowed = owned_sizes(tile, table) > 0
    allowed[labelled] = False
    patch = Patch(tile, tuple(grow_patch(table, pool.space, seed, allowed).tolist()))
    return Question(patch.place(snapshot), *patch.pixels(snapshot), _guess(snapshot, patch))


def next_to_label(snapshot: Snapshot, seen: Sequence[Place] = (), progress: Progress = silent) -> Place:
    """The place of the `next_question`."""
    return next_question(snapshot, seen, progress).place


def _class_scores(snapshot: Snapshot, candidates: "Candidates") -> Array | None:
    from rtm_core.model.factors.nesting import class_scores, owners_of

    if not snapshot.model:
        return None
    model, names = snapshot.segmenter.model, snapshot.legend.names
    owners = owners_of(np.array([names.get(topic, 0) for topic in model.topics]))
    return class_scores(model.parameters.appearance.scores(candidates.regions), owners)


def _guess(snapshot: Snapshot, patch: Patch) -> int | None:
    if not snapshot.model:
        return None
    segmenter, rows = snapshot.segmenter, list(patch.rows)
    masses = segmenter.table(patch.tile).sizes[rows] @ segmenter.inference(patch.tile).probabilities[rows]
    return int(np.bincount(snapshot.legend.lookup()[list(segmenter.model.topics)], masses).argmax()) or None


class _Pool(NamedTuple):
    """The candidates, with the document and the row of each."""

    data: TrainingData
    space: "Space"
    candidates: "Candidates"
    documents: Array
    rows: Array

    def covered(self, votes: "Mapping[int, Votes]", seen: Sequence[Place]) -> Array:
        """How like each candidate is to something labelled or asked. Each share of it is computed once."""
        memory = self.data.documents.files.workspace.coverage
        shares = [np.zeros(len(self.rows), np.float32)]
        for document, own in spread_over(list(votes.items()), LABELLED_DOCUMENTS):
            shares.append(memory.get((self.candidates, own), partial(self._of_votes, document, own)))
        for place in seen:
            with suppress(RtmError):  # Its image may have gone, or changed.
                shares.append(memory.get((self.candidates, place), partial(self._of_place, place)))
        return np.max(shares, axis=0)

    def _of_votes(self, document: int, votes: "Votes") -> Array:
        return self._of_rows(document, np.array(spread_over(votes.regions.tolist(), LABELLED_REGIONS)))

    def _of_place(self, place: Place) -> Array:
        tile = self.data.documents.files.tile_at(*place)
        row = self.data.documents.prepared(tile).regions[tile.cells(*np.array(place[2:]))]
        return self._of_rows(self.data.tiles.index(tile), np.array([row] if row >= 0 else [], int))

    def _of_rows(self, document: int, rows: Array) -> Array:
        table = self.data.documents.table(self.data.tiles[document])
        covered = np.minimum(self.candidates.covered_by(self.space.points(table.features, rows)), 0.999)
        covered[(self.documents == document) & np.isin(self.rows, rows)] = 1
        return covered


def _pool(snapshot: Snapshot, turn: int, progress: Progress) -> _Pool:
    from rtm_core.model.batch import Batch
    from rtm_core.model.questions import Candidates

    data, settings = snapshot.segmenter.training_data(progress), snapshot.model_settings
    if snapshot.model:
        space = snapshot.model.parameters.space
    else:
        space = snapshot.workspace.learner.space(data.corpus, settings)

    rng = np.random.default_rng([settings.seed, turn])
    chosen = sorted(rng.permutation(len(data.corpus))[:DOCUMENTS].tolist())
    ready = [document for document in chosen if data.documents.at_hand(data.corpus.keys[document])]
    if len(chosen) - len(ready) > UNPREPARED:
        chosen = ready or chosen[:1]

    def sample() -> tuple[Candidates, Array, Array]:
        batches, rows = [], []
        for done, (document, table) in enumerate(zip(chosen, data.corpus.load(chosen), strict=True)):
            progress(STAGE, done, len(chosen))
            sizes = owned_sizes(data.tiles[document], table)
            owned = np.flatnonzero(sizes)
            rows.append(owned[draw(sizes[owned], -(-CANDIDATES // len(chosen)), rng)])
            batches.append(space.embed(table, rows[-1]))
        regions = Batch.join(batches)
        return Candidates(regions, space), np.array(chosen)[regions.documents], np.concatenate(rows)

    key = space, data.corpus.keys, settings.seed, turn, len(chosen).bit_length()
    return _Pool(data, space, *snapshot.workspace.candidates.get(key, sample))
