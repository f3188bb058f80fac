"""Discovery, training and topic edits: from a snapshot, through the learner, to an outcome.

BLAS keeps to one thread throughout. Its sums would otherwise differ with whatever else is running, and its
threads spin when the cores are busy.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.raster import UnreadableImage
from rtm_core.model.corpus import Supervision
from rtm_core.parallel import map_in_order, serial_libraries
from rtm_core.progress import Progress
from rtm_core.project.pipeline.outcome import Outcome, Overlap, inherit
from rtm_core.project.pipeline.tiles import Tile, spread
from rtm_core.project.pipeline.training_data import Collection
from rtm_core.project.pipeline.workspace import encode
from rtm_core.project.storage.state import ModelRecord
from rtm_core.settings import ModelSettings, changed

if TYPE_CHECKING:
    from rtm_core.model.topic_model import TopicModel
    from rtm_core.project.snapshot import Snapshot

TILES_FOR_COLORS = 16
TILES_FOR_NAMES = 96
"""Old and new topics are compared on this many tiles. A lost name costs the user more than a lost colour."""


class _Lesson:
    """One run of the learner."""

    def __init__(
        self, snapshot: "Snapshot", progress: Progress, settings: ModelSettings | None = None
    ) -> None:
        self.snapshot, self.state, self.progress = snapshot, snapshot.state, progress
        self.settings = settings or snapshot.model_settings
        self.collection: Collection = snapshot.collection(progress)
        self.corpus, self.learner = self.collection.corpus, snapshot.learner

    def supervision(self) -> Supervision:
        return self.collection.supervision(self.state.legend.names)

    def outcome(
        self, text: str, model: "TopicModel", kept: tuple[int, ...] = (), compare: bool = False
    ) -> Outcome:
        """An edit of a model that was up to date with the labels is up to date too."""
        state, workspace, extractor = self.state, self.snapshot.workspace, self.collection.documents.extractor
        previous = state.model if state.model_is_current() else None
        record = ModelRecord(
            topics=encode("topics", model.to_arrays()),
            extractor=previous.extractor if previous else encode("extractor", extractor.to_arrays()),
            features=state.feature_settings,
            reading=state.reading,
            discovered=model.discovery is not None,
            taught=previous.taught if previous and kept and previous.taught == state.teaching() else "",
        )
        workspace.models.get(record.topics, lambda: model)
        workspace.extractors.get(record.extractor, lambda: extractor)
        overlap = self._overlap(model) if compare and state.model else None
        skipped = self.snapshot.skipped if self.collection.incomplete() else {}
        return Outcome(text, model, record, self.settings, state, frozenset(kept), overlap, skipped)

    def _overlap(self, new: "TopicModel") -> Overlap | None:
        old = self.snapshot.model
        assert old is not None
        named = any(topic.class_id or topic.ignored for topic in self.state.legend.topics)
        tiles = spread(self.collection.tiles, TILES_FOR_NAMES if named else TILES_FOR_COLORS)
        size = len(old.topics) * len(new.topics)

        def tally(tile: Tile) -> Array:
            try:
                before, after, weights = self._pairs(tile, new)
            except UnreadableImage:
                return np.zeros(size)
            return np.bincount(before * len(new.topics) + after, weights, size)

        pixels = np.sum(list(map_in_order(tally, tiles, self.progress, "Carrying names over")), axis=0)
        return Overlap(old.topics, new.topics, pixels.reshape(len(old.topics), -1))

    def _pairs(self, tile: Tile, new: "TopicModel") -> tuple[Array, Array, Array | None]:
        """The old and the new topic column of each region, or of each pixel if the regions differ."""
        table = self.collection.documents.table(tile, strict=True)
        before = self.snapshot.inference(tile).probabilities.argmax(1)
        after = new.infer(table).probabilities.argmax(1)
        if self.state.model_is_current():
            return before, after, table.sizes
        old_regions, new_regions = (
            side.prepared(tile).regions for side in (self.snapshot, self.collection.documents)
        )
        both = (old_regions >= 0) & (new_regions >= 0)
        return before[old_regions[both]], after[new_regions[both]], None


@serial_libraries()
def discover(snapshot: "Snapshot", progress: Progress, rest: bool, fields: dict[str, Any]) -> Outcome:
    settings = changed(snapshot.model_settings, fields)
    snapshot.workspace.library.rescan()
    old = _editable_model(snapshot) if rest else None
    lesson = _Lesson(_without_damaged_model(snapshot), progress, settings)
    if old is None:
        return lesson.outcome(
            "Discover", lesson.learner.discover(lesson.corpus, settings, progress), compare=True
        )
    model = lesson.learner.discover_rest(lesson.corpus, old, lesson.supervision(), settings, progress)
    return lesson.outcome("Discover in the rest", model, tuple(snapshot.state.legend.names), compare=True)


@serial_libraries()
def train(snapshot: "Snapshot", progress: Progress, fields: dict[str, Any]) -> Outcome:
    state = snapshot.state
    if not (state.labels or state.categories or state.model):
        raise RtmError("There is nothing to learn from yet. Paint or import labels, or discover topics.")
    lesson = _Lesson(snapshot, progress, changed(snapshot.model_settings, fields))
    start, names, carried = snapshot.model, state.legend.names, None
    if start and not state.model_is_current():
        if start.discovery:
            settings = changed(lesson.settings, {"topics": len(start.discovery.topics)})
            carried = lesson.outcome(
                "", lesson.learner.discover(lesson.corpus, settings, progress), compare=True
            )
        start, names = (carried.model, inherit(state.legend, carried).names) if carried else (None, {})
    supervision = lesson.collection.supervision(names)
    model = lesson.learner.train(lesson.corpus, start, supervision, lesson.settings, progress)
    outcome = lesson.outcome("Train", model, start.topics if start and not carried else ())
    record = outcome.record.but(taught=state.teaching())
    return replace(outcome, record=record, overlap=carried.overlap if carried else None)


@serial_libraries()
def merge(snapshot: "Snapshot", ids: tuple[int, ...], progress: Progress) -> Outcome:
    old = _editable_model(snapshot, ids)
    if len(ids) < 2:
        raise RtmError("Merging needs at least two topics.")
    lesson = _Lesson(snapshot, progress)
    model = lesson.learner.merge(lesson.corpus, old, lesson.supervision(), ids, progress)
    return lesson.outcome("Merge topics", model, old.topics)


@serial_libraries()
def split(snapshot: "Snapshot", id: int, progress: Progress) -> Outcome:
    old = _editable_model(snapshot, (id,))
    lesson = _Lesson(snapshot, progress)
    model = lesson.learner.split(lesson.corpus, old, lesson.supervision(), id, progress)
    return lesson.outcome("Split topic", model, old.topics)


@serial_libraries()
def recount(snapshot: "Snapshot", count: int, progress: Progress) -> Outcome:
    old = _editable_model(snapshot)
    if count < 1:
        raise RtmError("There must be at least one topic.")
    lesson = _Lesson(snapshot, progress, changed(snapshot.model_settings, {"topics": count}))
    model = lesson.learner.recount(lesson.corpus, old, lesson.supervision(), count, progress)
    return lesson.outcome("Change the number of topics", model, old.topics)


def _without_damaged_model(snapshot: "Snapshot") -> "Snapshot":
    """Discovering again is the remedy for a model that cannot be read, so it must not need one."""
    if record := snapshot.state.model:
        try:
            snapshot.workspace.model(record.topics)
            snapshot.workspace.extractor(record.extractor)
        except RtmError:
            return replace(snapshot, _state=snapshot.state.but(model=None))
    return snapshot


def _editable_model(snapshot: "Snapshot", ids: tuple[int, ...] = ()) -> "TopicModel":
    if (model := snapshot.model) is None:
        raise RtmError("There are no topics yet. Discover them first.")
    if not snapshot.state.model_is_current():
        raise RtmError("The features have changed since the topics were found. Discover or train first.")
    for id in ids:
        snapshot.state.legend.topic(id)
    return model
