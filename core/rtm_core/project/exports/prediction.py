"""One image's prediction, made once tile by tile and held for all the files that need it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.edits.approval import is_approved
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.storage.legend_items import LegendItem, legend_items, membership

IN_MEMORY_BYTES = 2**28
"""Larger results wait on disk, compressed."""
BLOCK_SIDE = 256
"""Probabilities too many to hold for a whole tile are computed and written in squares of this side."""


def exported_items(segmenter: Segmenter, topics: bool) -> dict[int, LegendItem]:
    """What each id of the masks stands for, in the order of the table and of the probability channels."""
    if topics:
        return {item.topics[0]: item for item in legend_items(segmenter.state.legend, "topic")}
    names = segmenter.state.legend.names
    return {
        item.id: LegendItem(item.name, item.color, tuple(t for t in names if names[t] == item.id), item.id)
        for item in segmenter.state.legend.classes
    }


@dataclass(frozen=True, eq=False)
class _TileResult:
    ids: Array
    pixels: dict[int, int]
    probabilities: Iterable[tuple[Window, Array]]
    category: str | None


class Prediction:
    """The ids, and the probabilities if asked for, of every plane of an image."""

    def __init__(
        self, segmenter: Segmenter, name: str, settings: ExportSettings, scratch: Path, progress: Progress
    ) -> None:
        self._segmenter, self._settings = segmenter, settings
        self.items = exported_items(segmenter, settings.topics)
        self._backgrounds = [] if settings.topics else segmenter.state.legend.backgrounds
        entry = segmenter.files.entry(name)
        shape = (entry.planes, *entry.shape)
        self._ids = holder(shape, np.min_scalar_type(max(self.items)), scratch / "ids")
        columns = max(len(self.items), len(segmenter.model.topics))
        tiles = segmenter.files.tiles(name)
        tile_bytes = max(math.prod(tile.core.shape) for tile in tiles) * columns * 4
        self.block_side = BLOCK_SIDE if tile_bytes > IN_MEMORY_BYTES // 4 else None
        if settings.probabilities:
            self._probabilities = holder((*shape, len(self.items)), np.float32, scratch / "probabilities")
        self.pixels: list[Counter[int]] = [Counter() for _ in range(entry.planes)]
        """Per plane, the pixels with data that have each id."""
        votes: Counter[str] = Counter()
        results = map_in_order(self._predict, tiles, progress, f"Segmenting {name}")
        for result, tile in zip(results, tiles, strict=True):
            self._ids[(tile.plane, *tile.core.slices)] = result.ids
            for window, block in result.probabilities:
                self._probabilities[(tile.plane, *window.slices)] = block
            self.pixels[tile.plane].update(result.pixels)
            if result.category is not None:
                votes[result.category] += sum(result.pixels.values())
        self.category = max(votes, key=votes.__getitem__, default=None)
        """That of most of the image's area, if the model has categories."""

    def ids(self, plane: int, window: Window) -> Array:
        """The mask as it is written, in which background classes are 0."""
        ids = self.classes(plane, window)
        return ids * ~np.isin(ids, self._backgrounds) if self._backgrounds else ids

    def classes(self, plane: int, window: Window) -> Array:
        """The mask in which background classes still have their ids."""
        return self._ids[(plane, *window.slices)]

    def replace(self, plane: int, window: Window, classes: Array) -> None:
        """Change pixels that have data, and `pixels` with them."""
        old = self.classes(plane, window)
        if (changed := old != classes).any():
            for values, sign in ((old[changed], -1), (classes[changed], 1)):
                self.pixels[plane].update(dict(enumerate((sign * np.bincount(values)).tolist())))
            self.pixels[plane] = +self.pixels[plane]
            self._ids[(plane, *window.slices)] = classes

    def probabilities(self, plane: int, window: Window) -> Array:
        return self._probabilities[(plane, *window.slices)]

    def _predict(self, tile: Tile) -> _TileResult:
        segmenter, place = self._segmenter, (tile.image, tile.plane, tile.core)
        model = segmenter.model
        ids = topics = segmenter.topic_map(*place)
        if not self._settings.topics:
            ids = with_labels(segmenter, topics, *place)
        counts = np.bincount(ids[topics > 0])

        def blocks() -> Iterator[tuple[Window, Array]]:
            gather = membership(model.topics, list(self.items.values()))
            for window in tile.core.split(self.block_side) if self.block_side else [tile.core]:
                yield window, segmenter.probabilities(tile.image, tile.plane, window) @ gather

        probabilities: Iterable[tuple[Window, Array]] = ()
        if self._settings.probabilities:
            # Small blocks are made only as they are stored, so that one at a time is in memory.
            probabilities = blocks() if self.block_side else list(blocks())
        pixels = {int(value): int(counts[value]) for value in np.flatnonzero(counts)}
        return _TileResult(ids, pixels, probabilities, segmenter.inference(tile).category)


def with_labels(segmenter: Segmenter, topics: Array, name: str, plane: int, window: Window) -> Array:
    """The classes of a topic map, with the painted pixels laid over wherever there is data."""
    classes = segmenter.state.legend.lookup().take(topics)
    if name not in segmenter.state.labels:
        return classes
    labels = segmenter.files.labels(name, plane, window)
    done = is_approved(segmenter.files, name, plane)
    return np.where(((labels > 0) | done) & (topics > 0), labels, classes)


def holder(shape: tuple[int, ...], dtype: Any, path: Path, alike: int = 1) -> Any:
    """An array (planes, H, W, ...) of 0s to fill and read by windows, where `alike` are held at once."""
    if alike * math.prod(shape) * np.dtype(dtype).itemsize <= IN_MEMORY_BYTES:
        return np.zeros(shape, dtype)
    import zarr

    chunks = (1, min(shape[1], BLOCK_SIDE), min(shape[2], BLOCK_SIDE), *shape[3:])
    return zarr.create_array(path, shape=shape, dtype=dtype, chunks=chunks, overwrite=True)
