"""A model's view of every tile of a set of images."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.images.working_scale import side_of
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress, silent
from rtm_core.project.pipeline.documents import Documents, current_extractor
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.full_size import full_size
from rtm_core.project.pipeline.seams import TileMap
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.pipeline.training_data import Pick, TrainingData, count_votes
from rtm_core.project.pipeline.workspace import Workspace
from rtm_core.project.storage.blobs import digest
from rtm_core.project.storage.state import State
from rtm_core.regions.table import RegionTable

if TYPE_CHECKING:
    from rtm_core.features.extractor import Prepared
    from rtm_core.model.topic_model import Inference, TopicModel

USUAL_PLANE_GAP = 3
"""In pixels, where a stack does not say: a microscope resolves about a third as well along its axis."""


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

    def training_data(self, progress: Progress = silent, pick: Pick | None = None) -> TrainingData:
        """The documents under the current feature settings."""
        files = self.next_files
        return TrainingData(Documents(files, current_extractor(files, progress)), progress, pick)

    @property
    def next_files(self) -> Files:
        """The tiles as the next model will see them."""
        return replace(self.files, relearning=True)

    def region_map(
        self, values: "Callable[[Inference], Array]", name: str, plane: int, window: Window | None
    ) -> Array:
        """Each pixel with its region's value (R,), taken from the inference; 0 where there is no data."""

        def part(tile: Tile, window: Window) -> Array:
            own = values(self.inference(tile))
            return tile.at(np.append(own, own.dtype.type(0))[self.prepared(tile).regions], window)

        return _pasted(self.files, part, name, plane, window)

    def prepared(self, tile: Tile) -> "Prepared":
        """The regions and features on the tile's working grid, as the model sees them if there is one."""
        return self.documents.prepared(tile)

    def table(self, tile: Tile) -> RegionTable:
        return self.documents.table(tile)

    def inference(self, tile: Tile) -> "Inference":
        """The model's view of a tile, with the support of the planes above and below it in a volume."""
        if not (around := self._around(tile)):
            return self._inference_alone(tile)

        def infer() -> "Inference":
            from rtm_core.model.volumes import Neighbour, supported

            neighbours = [
                Neighbour(self.prepared(other), self._inference_alone(other).probabilities, weight)
                for other, weight in around
            ]
            return supported(self.prepared(tile), self._inference_alone(tile), neighbours)

        return self.workspace.inferences.get(self._result_key(tile), infer)

    def _around(self, tile: Tile) -> list[tuple[Tile, float]]:
        """The same window in the next planes along Z, each with the weight of its opinion."""
        files, reach = self.documents.files, self.model.parameters.recipe.plane_reach
        if not reach or files.entry(tile.image).planes == 1:
            return []
        source = files.source(tile.image)
        if "Z" not in source.plane_axes:
            return []
        axis, spacing = source.plane_axes.index("Z"), source.calibration.plane_spacing
        gap = spacing / side_of(source.pixel_size) if spacing and source.pixel_size else USUAL_PLANE_GAP
        stride, weight = math.prod(source.plane_shape[axis + 1 :]), reach / (reach + gap * tile.factor)
        depth = source.plane_shape[axis]
        steps = (step for step in (-1, 1) if 0 <= tile.plane // stride % depth + step < depth)
        return [(replace(tile, plane=tile.plane + step * stride), weight) for step in steps]

    def _inference_alone(self, tile: Tile) -> "Inference":
        def infer() -> "Inference":
            votes = count_votes(self.documents, self.state.labels, tile) if self.guided else None
            return self.model.infer(self.documents.table(tile, strict=True), votes)

        return self.workspace.inferences.get(self._own_key(tile), infer)

    def regions(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """By the present settings, even if the model is older."""
        return _pasted(self.next_files, self._regions, name, plane, window)

    def topic_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        return _pasted(self.files, self._topic_map, name, plane, window)

    def class_map(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        topics = self.topic_map(name, plane, window)
        return self.state.legend.lookup().take(topics)

    def probabilities(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        return _pasted(self.files, self._probabilities, name, plane, window)

    def image_key(self, name: str) -> str:
        """A digest of all that an image's exports depend on, their own settings aside."""
        state = self.state
        said = state.labels.get(name), state.excluded.get(name), state.done.get(name)
        return digest(
            self.documents.files.image_key(name),
            self.documents.files.factor(name),
            self.files.recorded(name).pixel_size,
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
        return *self._own_key(tile), *((self._own_key(other), weight) for other, weight in self._around(tile))

    def _own_key(self, tile: Tile) -> tuple[object, ...]:
        sparse = self.state.labels.get(tile.image) if self.guided else None
        labels = sparse.files(tile.plane, tile.padded) if sparse else ()
        return self.state.model_record().topics, self.documents.key(tile), labels

    def _probabilities(self, tile: Tile, window: Window) -> Array:
        model = self.model
        rows, columns = tile.cells(np.arange(window.top, window.bottom), np.arange(window.left, window.right))
        part = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        probabilities = model.pixel_probabilities(self.prepared(tile), self.inference(tile), part)
        if tile.factor != 1:
            probabilities = probabilities.take(rows - rows[0], 0).take(columns - columns[0], 1)
        return model.agreeing(probabilities, self._topic_map(tile, window))

    def _topic_map(self, tile: Tile, window: Window) -> Array:
        own, part = self._tile_map(tile), window.relative_to(tile.core)
        if part.top >= len(own.top_rim) and part.left >= len(own.left_rim):
            return own.topics[window.relative_to(tile.padded).slices]
        top, left = tile.core.top, tile.core.left
        above, beside = (
            self._tile_map(self.files.tile_at(tile.image, tile.plane, *point)) if min(point) >= 0 else None
            for point in ((top - 1, left), (top, left - 1))
        )
        return own.joined(above, beside)[part.slices]

    def _tile_map(self, tile: Tile) -> TileMap:
        def compute() -> TileMap:
            model, prepared = self.model, self.prepared(tile)
            topics = model.topic_map(prepared, self.inference(tile))
            topics = full_size(self.documents, tile, topics, model.outline_owners)
            return TileMap.of(tile, topics, prepared.regions)

        return self.workspace.maps.get((self._result_key(tile), tile.core), compute)

    def _regions(self, tile: Tile, window: Window) -> Array:
        from rtm_core.features.extractor import oversegment

        files, settings = self.next_files, self.state.feature_settings
        if self.state.model_is_current() and self.documents.at_hand(self.documents.key(tile)):
            regions = self.prepared(tile).regions
        else:
            key = settings, files.content_key(tile)
            regions = self.workspace.prepared.get(key, lambda: oversegment(files.pixels(tile), settings))
        return tile.at(np.where(regions < 0, regions, regions + tile.first_region), window)


def _pasted(
    files: Files, part_of: Callable[[Tile, Window], Array], name: str, plane: int, window: Window | None
) -> Array:
    """An array over a window, from the part of it that lies in each tile's core."""
    window = files.window(name, plane, window)
    if not all(window.shape):
        like = _pasted(files, part_of, name, plane, Window(0, 0, 1, 1))
        return np.empty((*window.shape, *like.shape[2:]), like.dtype)
    parts = [(tile, tile.core.intersection(window) or window) for tile in files.tiles(name, plane, window)]
    result = None
    for values, (_, part) in zip(map_in_order(lambda each: part_of(*each), parts), parts, strict=True):
        if result is None:
            result = np.empty((*window.shape, *values.shape[2:]), values.dtype)
        result[part.relative_to(window).slices] = values
    assert result is not None
    return result
