"""Edits of labels, as functions from one state to the next."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.window import Window
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.state import State


class Stroke(NamedTuple):
    image: str
    plane: int
    window: Window
    labels: Array
    where: Array


def window_of(files: Files, name: str, plane: int, array: Array, origin: tuple[int, int]) -> Window:
    """Where an array lies in an image."""
    if np.ndim(array) != 2:
        raise RtmError(f"Labels for {name} have shape {np.shape(array)}. Give one plane at a time.")
    top, left = map(int, origin)
    return files.window(name, plane, Window(top, left, top + array.shape[0], left + array.shape[1]))


def painted(files: Files, name: str, plane: int, window: Window, labels: Array, where: Array | None) -> State:
    state = files.state
    if labels.dtype.kind not in "biu" or (labels.size and not 0 <= labels.min() <= labels.max() <= 255):
        raise RtmError(f"Labels for {name} must be whole numbers from 0 to 255: class ids, or 0 for none.")
    before = files.sparse(name, state.labels)
    after = before.written(plane, window, labels, where)
    if after is before:
        return state
    check_not_set_aside(files, name)
    if unknown := after.values - {item.id for item in state.legend.classes}:
        raise RtmError(f"The labels for {name} use class {min(unknown)}, which does not exist. Add it first.")
    return state.with_labels({name: after})


def check_not_set_aside(files: Files, name: str) -> None:
    sparse = files.state.labels.get(name)
    if sparse and sparse.shape != files.entry(name).shape:
        raise RtmError(
            f"{name} has changed size since it was labelled. Restore the file, or clear its labels first."
        )


def with_strokes(files: Files, strokes: Iterable[Stroke]) -> State:
    for stroke in strokes:
        files = Files.of(painted(files, *stroke), files.workspace)
    return files.state


def region_strokes(
    segmenter: Segmenter, points: Iterable[tuple[str, int, int, int]], class_id: int
) -> list[Stroke]:
    """One stroke for each tile, over its regions that hold one of the points."""
    if class_id:
        segmenter.state.legend.get_class(class_id)
    by_tile = defaultdict(list)
    for name, plane, *position in points:
        row, column = map(int, position)
        tile = segmenter.files.tile_at(name, plane, row, column)
        by_tile[tile].append((row - tile.core.top, column - tile.core.left))
    strokes = []
    for tile, positions in by_tile.items():
        regions = segmenter.regions(tile.image, tile.plane, tile.core)
        where = np.isin(regions, [regions[position] for position in positions]) & (regions >= 0)
        strokes.append(Stroke(tile.image, tile.plane, tile.core, where * np.uint8(class_id), where))
    return strokes


def predicted_mask(segmenter: Segmenter, name: str, plane: int, progress: Progress) -> SparseMask:
    sparse, tiles = (
        SparseMask.blank(name, segmenter.files.entry(name).shape),
        segmenter.files.tiles(name, plane),
    )
    maps = map_in_order(
        lambda tile: segmenter.class_map(name, plane, tile.core), tiles, progress, "Segmenting"
    )
    for classes, tile in zip(maps, tiles, strict=True):
        sparse = sparse.written(plane, tile.core, classes)
    if not sparse.patches:
        raise RtmError(
            f"No class is predicted in {name}. Name some of its topics, or paint and train, first."
        )
    return sparse


def accepted(files: Files, name: str, predicted: SparseMask) -> State:
    check_not_set_aside(files, name)
    sparse = files.sparse(name, files.state.labels)
    for id in predicted.values:
        files.state.legend.get_class(id)
    sparse = sparse.edited(predicted.patches, lambda key, own: np.where(own > 0, own, predicted.pixels(key)))
    return files.state.with_labels({name: sparse}).with_complete({name: True})


def cleared(files: Files, names: Collection[str]) -> State:
    blank = {name: SparseMask.blank(name, files.recorded(name).shape) for name in names}
    return files.state.with_labels(blank).with_complete(dict.fromkeys(names, False))


def without_class(state: State, id: int, heir: int | None) -> State:
    """Without a class, whose topics and labels go to `heir`, or are dropped."""
    for key in (id,) if heir is None else (id, heir):
        state.legend.get_class(key)
    labels = {name: sparse.replaced(id, heir or 0) for name, sparse in state.labels.items()}
    return state.with_labels(labels).but(legend=state.legend.without_class(id, heir))
