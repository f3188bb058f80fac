"""Edits of labels, as functions from one state to the next."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.window import Window
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.pipeline.files import Files
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.pipeline.tiles import WHOLE_SIDE
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.state import State, updated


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


def corrected(
    files: Files, name: str, plane: int, window: Window, labels: Array, where: Array | None
) -> State:
    """As `painted`, and notes what the model shows in the tiles that gain labels: the user left that alone.

    Only a tile that has been prepared can have been seen, but a plane of one tile is cheap enough to prepare.
    """
    state = painted(files, name, plane, window, labels, where)
    if state is files.state or name not in state.labels:
        return state
    segmenter, shown = Segmenter(files.state, files.workspace), files.sparse(name, state.shown)
    showing, latest = bool(state.legend.names) and state.model_is_current(), False
    # A damaged image or model showed nothing, and must not cost the user the stroke.
    with suppress(RtmError):
        for tile in files.tiles(name, plane, window) if showing or shown.patches else ():
            old, new = (
                files.sparse(name, side.labels).read(plane, tile.core) for side in (files.state, state)
            )
            gained = showing and ((new != old) & (new > 0)).any()
            if gained and (
                tile.core == tile.padded or segmenter.documents.at_hand(segmenter.documents.key(tile))
            ):
                classes, latest = segmenter.class_map(name, plane, tile.core), True
            else:
                classes = shown.read(plane, tile.core)
            shown = shown.written(plane, tile.core, _without_retracted(classes, old, new))
    others = {other: own for other, own in state.shown.items() if other != name or not latest}
    return state.but(shown=updated(others, {name: shown}))


def _without_retracted(shown: Array, old: Array, new: Array) -> Array:
    """Forget the blobs under strokes that were mostly erased or painted over: those may be the cause."""
    import cv2

    removed = (old != new) & (old > 0)
    for value in np.unique(old[removed]):
        strokes = cv2.connectedComponents((old == value).view(np.uint8))[1]
        retracted = np.bincount(strokes.ravel(), removed.ravel()) > np.bincount(strokes.ravel()) / 2
        blobs = cv2.connectedComponents((shown == value).view(np.uint8))[1]
        shown = np.where(np.isin(blobs, blobs[retracted[strokes] & (strokes > 0)]) & (blobs > 0), 0, shown)
    return shown


def check_not_set_aside(files: Files, name: str) -> None:
    sparse = files.state.labels.get(name)
    if sparse and sparse.shape != files.entry(name).shape:
        raise RtmError(
            f"{name} has changed size since it was labelled. Restore the file, or clear its labels first."
        )


def with_strokes(files: Files, strokes: Iterable[Stroke]) -> State:
    for stroke in strokes:
        files = Files.of(corrected(files, *stroke), files.workspace)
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


def blob_at(topics: Array, lookup: Array, labels: Array, position: tuple[int, int]) -> Array:
    """(H, W) bool: the blob under a pixel, given the topic map, `Legend.lookup` and the labels, all as shown.

    On a label it is that label's connected pixels. Elsewhere it is the unlabelled pixels that connect to it
    through its class, or its unnamed topic; a line of another class therefore cuts a blob in two.
    """
    import cv2

    topic, label = topics[position], labels[position]
    if label:
        same = labels == label
    elif owner := lookup[topic]:
        same = np.where(labels > 0, labels, lookup.take(topics)) == owner
    else:
        same = (topics == topic) & (labels == 0) & (topic > 0)
    filled = same.astype(np.uint8)
    cv2.floodFill(filled, None, (int(position[1]), int(position[0])), (2,))
    return same & (filled == 2) & (labels == label)


def blob_stroke(
    segmenter: Segmenter, name: str, plane: int, position: tuple[int, int], class_id: int
) -> Stroke:
    """On a huge image, a blob ends 1,536 working pixels from the position."""
    files, (row, column) = segmenter.files, map(int, position)
    window = files.window(name, plane, Window(row, column, row + 1, column + 1))
    window = window.padded(round(WHOLE_SIDE / min(files.factor(name), 1)), files.entry(name).shape)
    topics, labels = segmenter.topic_map(name, plane, window), files.labels(name, plane, window)
    where = blob_at(topics, segmenter.state.legend.lookup(), labels, (row - window.top, column - window.left))
    return Stroke(name, plane, window, where * np.uint8(class_id), where)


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
    return (
        state.with_labels(labels)
        .with_shown_replaced(id, heir or 0)
        .but(legend=state.legend.without_class(id, heir))
    )
