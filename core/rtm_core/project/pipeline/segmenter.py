"""A model's view of every tile of a set of images."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress, silent
from rtm_core.project.pipeline.documents import Documents, current_extractor
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.seams import TileMap
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.pipeline.training_data import TrainingData, count_votes
from rtm_core.project.pipeline.workspace import Workspace
from rtm_core.project.storage.blobs import digest
from rtm_core.project.storage.state import State
from rtm_core.regions.table import RegionTable

if TYPE_CHECKING:
    from rtm_core.features.extractor import Prepared
    from rtm_core.model.topic_model import Inference, TopicModel


@dataclass(frozen=True, eq=False, repr=False)
class Segmenter:
    """Gives the regions, topics and classes of one state's images, through the caches, in any thread."""

    state: State
    workspace: Workspace
    guided: bool = False
    """Whether inference on a labelled image also takes its labels into account."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.state, self.workspace, self.guided)

    @property
    def files(self) -> Files:
        return Files.of(self.state, self.workspace)

    @property
    def model(self) -> "TopicModel":
        return self.workspace.model(self.state.model_record().topics)

    def training_data(self, progress: Progress = silent) -> TrainingData:
        """The documents under the current feature settings."""
        return TrainingData(Documents(self.files, current_extractor(self.files, progress)), progress)

    def pasted(
        self, core_of: Callable[[Tile], Array], name: str, plane: int, window: Window, result: Array
    ) -> Array:
        """Fill `result`, which covers a window, from the cores of the tiles."""
        tiles = self.files.tiles(name, plane, window) if result.size else []
        for core, tile in zip(map_in_order(core_of, tiles), tiles, strict=True):
            if shared := tile.core.intersection(window):
                result[shared.relative_to(window).slices] = core[shared.relative_to(tile.core).slices]
        return result

    def by_region(self, tile: Tile, values: Array) -> Array:
        """Over a tile's core, the value (R,) of each pixel's region; 0 where there is no data."""
        return np.append(values, values.dtype.type(0))[self.prepared(tile).regions[tile.inner]]

    def prepared(self, tile: Tile) -> "Prepared":
        """The regions and features over `tile.padded`, as the model sees them if there is one."""
        return self.documents.prepared(tile)

    def table(self, tile: Tile) -> RegionTable:
        return self.documents.table(tile)

    def inference(self, tile: Tile) -> "Inference":
        def infer() -> "Inference":
            votes = count_votes(self.documents, self.state.labels, tile) if self.guided else None
            return self.model.infer(self.documents.table(tile, strict=True), votes)

        return self.workspace.inferences.get(self._result_key(tile), infer)

    def regions(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        window = self.files.window(name, plane, window)
        return self.pasted(self._regions, name, plane, window, np.zeros(window.shape, np.int32))

    def topic_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        window = self.files.window(name, plane, window)
        kind = np.min_scalar_type(max(self.model.topics))
        return self.pasted(self._topic_map, name, plane, window, np.zeros(window.shape, kind))

    def class_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        topics = self.topic_map(name, plane, window)
        return self.state.legend.lookup().take(topics)

    def probabilities(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        window, model = self.files.window(name, plane, window), self.model

        def of_tile(tile: Tile) -> Array:
            return model.pixel_probabilities(self.prepared(tile), self.inference(tile))[tile.inner]

        result = np.zeros((*window.shape, len(model.topics)), np.float32)
        return self.pasted(of_tile, name, plane, window, result)

    def image_key(self, name: str) -> str:
        """A digest of all that an image's exports depend on, their own settings aside."""
        state = self.state
        said = state.labels.get(name), state.excluded.get(name), state.done.get(name)
        return digest(
            self.documents.files.image_key(name),
            self.state.model_record().topics,
            state.legend,
            said,
            self.guided,
        )

    @cached_property
    def documents(self) -> Documents:
        """The tiles as the model sees them, even if the feature settings have changed since."""
        if (record := self.state.model) is None:
            return Documents(self.files, current_extractor(self.files, silent))
        files = Files(self.state, self.workspace, record.reading)
        return Documents(files, self.workspace.extractor(record.extractor))

    def _result_key(self, tile: Tile) -> tuple[object, ...]:
        sparse = self.state.labels.get(tile.image) if self.guided else None
        labels = sparse.files(tile.plane, tile.padded) if sparse else ()
        return self.state.model_record().topics, self.documents.key(tile), labels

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
            return TileMap.of(tile, self.model.topic_map(prepared, self.inference(tile)), prepared.regions)

        return self.workspace.maps.get((self._result_key(tile), tile.core), compute)

    def _regions(self, tile: Tile) -> Array:
        from rtm_core.features.extractor import oversegment

        files, settings = self.files, self.state.feature_settings
        if self.state.model_is_current() and self.documents.at_hand(self.documents.key(tile)):
            regions = self.prepared(tile).regions
        else:
            key = settings, files.content_key(tile)
            regions = self.workspace.prepared.get(key, lambda: oversegment(files.pixels(tile), settings))
        core = regions[tile.inner]
        return np.where(core < 0, core, core + tile.first_region)
