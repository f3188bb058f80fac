"""Discovery, training and topic edits: from a state, through the learner, to an outcome.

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
from rtm_core.numerics import spread_over
from rtm_core.parallel import map_in_order, serial_libraries
from rtm_core.progress import Progress
from rtm_core.project.pipeline.outcome import Outcome, Overlap, inherit
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.pipeline.training_data import first_sample
from rtm_core.project.pipeline.workspace import encode
from rtm_core.project.storage.state import ModelRecord
from rtm_core.settings import ModelSettings, changed

if TYPE_CHECKING:
    from rtm_core.model.topic_model import TopicModel

TILES_FOR_COLORS = 16
TILES_FOR_NAMES = 96
"""Old and new topics are compared on this many tiles. A lost name costs the user more than a lost colour."""


class _Run:
    """One run of the learner."""

    def __init__(
        self,
        segmenter: Segmenter,
        progress: Progress,
        settings: ModelSettings | None = None,
        sampled: bool = False,
    ) -> None:
        self.segmenter, self.state, self.progress = segmenter, segmenter.state, progress
        self.settings = settings or segmenter.state.model_settings
        self.data = segmenter.training_data(progress, first_sample if sampled else None)
        self.sampled = sampled and len(self.data.tiles) < len(segmenter.training_data(progress).tiles)
        self.corpus, self.learner = self.data.corpus, segmenter.workspace.learner

    def supervision(self) -> Supervision:
        return self.data.supervision(self.state.legend.names)

    def own(self, model: "TopicModel") -> "TopicModel":
        """The project's model, ready to be fitted again without losing what it learned elsewhere."""
        adopted = self.state.model_record().adopted and model.trained
        return self.learner.adopt(self.corpus, model, self.progress) if adopted else model

    def outcome(
        self, text: str, model: "TopicModel", kept: tuple[int, ...] = (), compare: bool = False
    ) -> Outcome:
        """An edit of a model that was up to date with the labels is up to date too."""
        state, workspace, extractor = self.state, self.segmenter.workspace, self.data.documents.extractor
        previous = state.model if state.model_is_current() else None
        record = ModelRecord(
            topics=encode("topics", model.to_arrays()),
            extractor=previous.extractor if previous else encode("extractor", extractor.to_arrays()),
            features=state.feature_settings,
            reading=state.reading,
            scale=self.data.documents.files.scale,
            sampled=self.sampled,
            discovered=model.discovery is not None,
            taught=previous.taught if previous and kept and previous.taught == state.teaching() else "",
            label_digests=self.segmenter.files.label_digests(),
        )
        workspace.models.get(record.topics, lambda: model)
        workspace.extractors.get(record.extractor, lambda: extractor)
        overlap = self._overlap(model) if compare and state.model else None
        skipped = self.segmenter.files.skipped() if self.data.incomplete() else {}
        return Outcome(text, model, record, self.settings, state, frozenset(kept), overlap, skipped)

    def _overlap(self, new: "TopicModel") -> Overlap | None:
        old = self.segmenter.model
        named = any(topic.class_id or topic.ignored for topic in self.state.legend.topics)
        tiles = spread_over(self.data.tiles, TILES_FOR_NAMES if named else TILES_FOR_COLORS)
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
        table = self.data.documents.table(tile, strict=True)
        after = new.infer(table).probabilities.argmax(1)
        if self.state.model_is_current():
            return self.segmenter.inference(tile).probabilities.argmax(1), after, table.sizes
        before = self.segmenter.region_map(
            lambda found: 1 + found.probabilities.argmax(1).astype(np.int16),
            tile.image,
            tile.plane,
            tile.padded,
        )
        before, regions = tile.reduced(before), self.data.documents.prepared(tile).regions
        both = (before > 0) & (regions >= 0)
        return before[both].astype(np.int64) - 1, after[regions[both]], None


@serial_libraries()
def discover(
    segmenter: Segmenter, progress: Progress, rest: bool, quick: bool, fields: dict[str, Any]
) -> Outcome:
    settings = changed(segmenter.state.model_settings, fields)
    segmenter.workspace.watcher.rescan()
    old = _editable_model(segmenter) if rest else None
    segmenter = _without_damaged_model(segmenter)
    run = _Run(
        segmenter, progress, settings, quick and not rest and _is_far_from_prepared(segmenter, progress)
    )
    if old is None:
        return run.outcome("Discover", run.learner.discover(run.corpus, settings, progress), compare=True)
    model = run.learner.discover_rest(run.corpus, run.own(old), run.supervision(), settings, progress)
    return run.outcome("Discover in the rest", model, tuple(segmenter.state.legend.names), compare=True)


@serial_libraries()
def train(segmenter: Segmenter, progress: Progress, fields: dict[str, Any]) -> Outcome:
    state = segmenter.state
    if not (state.labels or state.categories or state.model):
        raise RtmError("There is nothing to learn from yet. Paint or import labels, or discover topics.")
    run = _Run(segmenter, progress, changed(segmenter.state.model_settings, fields))
    start, names, carried = segmenter.model if state.model else None, state.legend.names, None
    if start and not state.model_is_current():
        borrowed = start.inherited or (state.model_record().adopted and start.trained)
        if borrowed and not start.discovery and set(names.values()) - state.painted():
            raise RtmError(
                "This model is another project's, and works only with its own feature settings. "
                "Undo the change of settings, or label every class in this project."
            )
        if start.discovery:
            settings = changed(run.settings, {"topics": len(start.discovery.topics)})
            carried = run.outcome("", run.learner.discover(run.corpus, settings, progress), compare=True)
        start, names = (carried.model, inherit(state.legend, carried).names) if carried else (None, {})
    start = run.own(start) if start and not carried else start
    supervision = run.data.supervision(names)
    model = run.learner.train(run.corpus, start, supervision, run.settings, progress)
    outcome = run.outcome("Train", model, start.topics if start and not carried else ())
    record = outcome.record.but(taught=state.teaching())
    return replace(outcome, record=record, overlap=carried.overlap if carried else None)


@serial_libraries()
def merge(segmenter: Segmenter, ids: tuple[int, ...], progress: Progress) -> Outcome:
    old = _editable_model(segmenter, ids)
    if len(ids) < 2:
        raise RtmError("Merging needs at least two topics.")
    run = _Run(segmenter, progress, sampled=segmenter.state.model_record().sampled)
    model = run.learner.merge(run.corpus, run.own(old), run.supervision(), ids, progress)
    return run.outcome("Merge topics", model, old.topics)


@serial_libraries()
def split(segmenter: Segmenter, id: int, progress: Progress) -> Outcome:
    old = _editable_model(segmenter, (id,))
    run = _Run(segmenter, progress, sampled=segmenter.state.model_record().sampled)
    model = run.learner.split(run.corpus, run.own(old), run.supervision(), id, progress)
    return run.outcome("Split topic", model, old.topics)


@serial_libraries()
def recount(segmenter: Segmenter, count: int, progress: Progress) -> Outcome:
    old = _editable_model(segmenter)
    if count < 1:
        raise RtmError("There must be at least one topic.")
    run = _Run(
        segmenter,
        progress,
        changed(segmenter.state.model_settings, {"topics": count}),
        segmenter.state.model_record().sampled,
    )
    model = run.learner.recount(run.corpus, run.own(old), run.supervision(), count, progress)
    return run.outcome("Change the number of topics", model, old.topics)


def _is_far_from_prepared(segmenter: Segmenter, progress: Progress) -> bool:
    data = segmenter.training_data(progress)
    return 2 * sum(map(data.documents.at_hand, data.corpus.keys)) < len(data.corpus)


def _without_damaged_model(segmenter: Segmenter) -> Segmenter:
    """Discovering again is the remedy for a model that cannot be read, so it must not need one."""
    if record := segmenter.state.model:
        try:
            segmenter.workspace.model(record.topics)
            segmenter.workspace.extractor(record.extractor)
        except RtmError:
            return replace(segmenter, state=segmenter.state.but(model=None))
    return segmenter


def _editable_model(segmenter: Segmenter, ids: tuple[int, ...] = ()) -> "TopicModel":
    model = segmenter.model
    if not segmenter.state.model_is_current():
        raise RtmError("The features have changed since the topics were found. Discover or train first.")
    for id in ids:
        segmenter.state.legend.topic(id)
    return model
