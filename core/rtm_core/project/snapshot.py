"""A project frozen at one moment, with its model's view of every tile."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.window import Window
from rtm_core.model.corpus import Corpus, Supervision
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress, silent
from rtm_core.project.contents import Contents
from rtm_core.project.edits.images import Paths
from rtm_core.project.outside import outside_state, with_ranges
from rtm_core.project.pipeline import learning, preparing
from rtm_core.project.pipeline.documents import Documents, current_extractor
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.outcome import Outcome
from rtm_core.project.pipeline.seams import TileMap
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.pipeline.training_data import Collection, count_votes
from rtm_core.project.pipeline.workspace import Workspace
from rtm_core.project.storage.blobs import digest
from rtm_core.project.storage.state import ModelRecord, State
from rtm_core.regions.table import RegionTable
from rtm_core.settings import changed

if TYPE_CHECKING:
    from rtm_core.features.extractor import Prepared
    from rtm_core.model.learner import Learner
    from rtm_core.model.topic_model import Inference, TopicModel
    from rtm_core.project.exports.export import ExportResult

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot(Contents):
    """Cheap to take, and safe in any thread. Nothing done with it changes the project."""

    _state: State
    workspace: Workspace
    revision: int = 0
    _guide: bool = False
    _home: "Snapshot | None" = None
    """The project whose model this is, if these images are outside it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._state, self.workspace, self.revision, self._guide)

    @property
    def state(self) -> State:
        return self._state

    @property
    def protected(self) -> frozenset[Path]:
        return super().protected | (self._home.protected if self._home else frozenset())

    @property
    def stale(self) -> bool:
        return self._home.stale if self._home else super().stale

    def guided(self) -> "Snapshot":
        """The same, except that inference on a labelled image also takes its labels into account."""
        return replace(self, _guide=True)

    def on_images(
        self, paths: Paths, axes: str | None = None, scores: str | Path | None = None
    ) -> "Snapshot":
        """The same model over images outside the project, with their score maps if it uses any."""
        workspace = Workspace(self.folder, passing=True)
        workspace.models, workspace.extractors = self.workspace.models, self.workspace.extractors
        state = outside_state(self._state, self._record, paths, axes, scores)
        return Snapshot(with_ranges(Files(state, workspace, state.reading)), workspace, _home=self)

    def tiles(
        self, name: str | None = None, plane: int | None = None, window: Window | None = None
    ) -> list[Tile]:
        """The tiles of one image, or of all that are neither missing nor known to be damaged."""
        return self.files.all_tiles() if name is None else self.files.tiles(name, plane, window)

    def map_tiles(
        self, function: Callable[[Any], T], tiles: Sequence[Any], progress: Progress = silent, stage: str = ""
    ) -> Iterator[T]:
        """`map` on all cores, in order and in bounded memory. Inside another `map_tiles` it uses one."""
        return map_in_order(function, tiles, progress, stage or "Segmenting")

    def prepared(self, tile: Tile) -> "Prepared":
        """The regions and features over `tile.padded`, as the model sees them if there is one."""
        return self.documents.prepared(tile)

    def table(self, tile: Tile) -> RegionTable:
        return self.documents.table(tile)

    def inference(self, tile: Tile) -> "Inference":
        def infer() -> "Inference":
            votes = count_votes(self.documents, tile) if self._guide else None
            return self._model.infer(self.documents.table(tile, strict=True), votes)

        return self.workspace.inferences.get(self._result_key(tile), infer)

    def regions(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) int32 region ids, −1 where there is no data. Each tile of a plane has its own range."""
        window = self.files.window(name, plane, window)
        return self._assemble(self._regions, name, plane, window, np.zeros(window.shape, np.int32))

    def topic_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) topic ids, 0 where there is no data."""
        window = self.files.window(name, plane, window)
        kind = np.min_scalar_type(max(self._model.topics))
        return self._assemble(self._topic_map, name, plane, window, np.zeros(window.shape, kind))

    def class_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W) uint8 class ids, 0 for no data and unnamed or ignored topics. Labels are not laid over."""
        topics = self.topic_map(name, plane, window)
        return self._state.legend.lookup().take(topics)

    def probabilities(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """(H, W, K) float32, in the order of `topics`."""
        window, model = self.files.window(name, plane, window), self._model

        def of_tile(tile: Tile) -> Array:
            return model.pixel_probabilities(self.prepared(tile), self.inference(tile))[tile.inner]

        result = np.zeros((*window.shape, len(model.topics)), np.float32)
        return self._assemble(of_tile, name, plane, window, result)

    def image_key(self, name: str) -> str:
        """A digest of all that an image's exports depend on, their own settings aside."""
        state = self._state
        said = state.labels.get(name), state.excluded.get(name)
        return digest(
            self.documents.files.image_key(name), self._record.topics, state.legend, said, self._guide
        )

    @property
    def learner(self) -> "Learner":
        return self.workspace.learner

    def collection(self, progress: Progress = silent) -> Collection:
        """The documents under the current feature settings."""
        return Collection(Documents(self.files, current_extractor(self.files, progress)), progress)

    def corpus(self, progress: Progress = silent) -> Corpus:
        return self.collection(progress).corpus

    def supervision(self, progress: Progress = silent) -> Supervision:
        return self.collection(progress).supervision(self._state.legend.names)

    def prepare(self, progress: Progress = silent, scheduler: str | None = None) -> dict[str, str]:
        """Compute and cache the regions and features that are lacking. Returns `skipped`."""
        preparing.prepare(self, progress, scheduler)
        return self.skipped

    def discover(self, progress: Progress = silent, rest: bool = False, **settings: Any) -> Outcome:
        return learning.discover(self, progress, rest, settings)

    def train(self, progress: Progress = silent, **settings: Any) -> Outcome:
        return learning.train(self, progress, settings)

    def merge_topics(self, ids: Iterable[int], progress: Progress = silent) -> Outcome:
        return learning.merge(self, tuple(dict.fromkeys(ids)), progress)

    def split_topic(self, id: int, progress: Progress = silent) -> Outcome:
        return learning.split(self, id, progress)

    def set_topic_count(self, count: int, progress: Progress = silent) -> Outcome:
        return learning.recount(self, count, progress)

    def export(
        self, out: str | Path, progress: Progress = silent, scheduler: str | None = None, **options: Any
    ) -> "ExportResult":
        """Write every image's masks, on the dask cluster at `scheduler` if given. See `ExportSettings`."""
        from rtm_core.project.exports.export import export
        from rtm_core.project.exports.settings import ExportSettings

        def on_cluster(job: Callable[["Snapshot", str], T], names: Sequence[str]) -> Iterator[T]:
            from rtm_core.cluster import map_on_cluster

            return map_on_cluster(str(scheduler), job, self, list(names))

        settings = changed(ExportSettings(), options)
        return export(self, Path(out), settings, progress, on_cluster if scheduler else None)

    def predict(
        self,
        images: Paths,
        out: str | Path,
        progress: Progress = silent,
        axes: str | None = None,
        scores: str | Path | None = None,
        **options: Any,
    ) -> "ExportResult":
        """`export` of `on_images`."""
        return self.on_images(images, axes, scores).export(out, progress, **options)

    @cached_property
    def documents(self) -> Documents:
        """The tiles as the model sees them, even if the feature settings have changed since."""
        if (record := self._state.model) is None:
            return Documents(self.files, current_extractor(self.files, silent))
        files = Files(self._state, self.workspace, record.reading)
        return Documents(files, self.workspace.extractor(record.extractor))

    @property
    def _record(self) -> ModelRecord:
        if self._state.model is None:
            raise RtmError(f"{self.folder} has no model yet. Discover topics, or add labels and train.")
        return self._state.model

    @property
    def _model(self) -> "TopicModel":
        return self.workspace.model(self._record.topics)

    def _result_key(self, tile: Tile) -> tuple[object, ...]:
        canvas = self._state.labels.get(tile.image) if self._guide else None
        labels = canvas.files(tile.plane, tile.padded) if canvas else ()
        return self._record.topics, self.documents.key(tile), labels

    def _topic_map(self, tile: Tile) -> Array:
        own, top, left = self._tile_map(tile), tile.core.top, tile.core.left
        above, beside = (
            self._tile_map(self.files.tile_at(tile.image, tile.plane, *point)) if min(point) >= 0 else None
            for point in ((top - 1, left), (top, left - 1))
        )
        return own.joined(above, beside)

    def _tile_map(self, tile: Tile) -> TileMap:
        def compute() -> TileMap:
            prepared = self.prepared(tile)
            return TileMap.of(tile, self._model.topic_map(prepared, self.inference(tile)), prepared.regions)

        return self.workspace.maps.get((self._result_key(tile), tile.core), compute)

    def _regions(self, tile: Tile) -> Array:
        from rtm_core.features.extractor import oversegment

        files, settings = self.files, self.feature_settings
        if self._state.model_is_current() and self.documents.at_hand(self.documents.key(tile)):
            regions = self.prepared(tile).regions
        else:
            key = settings, files.content_key(tile)
            regions = self.workspace.prepared.get(key, lambda: oversegment(files.pixels(tile), settings))
        core = regions[tile.inner]
        return np.where(core < 0, core, core + tile.first_region)

    def _assemble(
        self, core_of: Callable[[Tile], Array], name: str, plane: int, window: Window, result: Array
    ) -> Array:
        """Fill `result`, which covers a window, from the cores of the tiles."""
        tiles = self.tiles(name, plane, window) if result.size else []
        for core, tile in zip(map_in_order(core_of, tiles), tiles, strict=True):
            if shared := tile.core.intersection(window):
                result[shared.relative_to(window).slices] = core[shared.relative_to(tile.core).slices]
        return result
