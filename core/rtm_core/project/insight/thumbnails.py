"""Small RGB pictures of regions in their surroundings, and of whole images under their prediction."""

from collections.abc import Sequence

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.colors import rgb
from rtm_core.images.reduced import read_reduced
from rtm_core.images.viewing import to_rgb
from rtm_core.images.window import Window
from rtm_core.project.insight.places import Patch, Region
from rtm_core.project.insight.suggest import Question
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import By, LegendItem, legend_items, membership

SURROUNDINGS, LEAST_SIDE = 2.5, 80
"""A thumbnail is this many times as wide as what it shows, and covers at least this many pixels."""
QUESTION_SURROUNDINGS, QUESTION_LEAST_SIDE = 5, 200
DIMMED = 0.55
"""The brightness of what a picture is not about."""
OVERLAY_OPACITY = 0.45
OVERLAY_TILES = 16
"""A plane with more tiles than this is shown bare: predicting all of it is too much for a thumbnail."""


def region_thumbnail(snapshot: Snapshot, region: Region, side: int = 96) -> Array:
    """(side, side, 3) uint8: a region amid its surroundings, with other topics dimmed."""
    tile, (window, mask) = region.tile, region.patch.pixels(snapshot)
    crop = _surroundings(window, tile, SURROUNDINGS, LEAST_SIDE)
    picture = _picture(snapshot, tile, crop, side)
    if snapshot.model:
        likeliest = np.append(snapshot.segmenter.inference(tile).probabilities.argmax(1), -1)
        regions = tile.at(snapshot.segmenter.prepared(tile).regions, crop)
        brightness = np.where(likeliest[regions] == likeliest[region.index], 1, DIMMED)
        picture = (picture * _resized(brightness.astype(np.float32), side)[..., None]).astype(np.uint8)
    return _outlined(picture, crop, window, mask)


def patch_thumbnail(snapshot: Snapshot, patch: Patch, side: int = 96) -> Array:
    """(side, side, 3) uint8: a patch, outlined amid its surroundings."""
    window, mask = patch.pixels(snapshot)
    crop = _surroundings(window, patch.tile, SURROUNDINGS, LEAST_SIDE)
    return _outlined(_picture(snapshot, patch.tile, crop, side), crop, window, mask)


def patch_close_up(snapshot: Snapshot, patch: Patch, side: int = 48) -> Array:
    """(side, side, 3) uint8: little more than a patch, for places too small to show an outline."""
    window, mask = patch.pixels(snapshot)
    crop = _surroundings(window, patch.tile, 1, LEAST_SIDE // 3)
    brightness = np.where(_over(crop, window, mask), 1, DIMMED).astype(np.float32)
    return (_picture(snapshot, patch.tile, crop, side) * _resized(brightness, side)[..., None]).astype(
        np.uint8
    )


def question_picture(snapshot: Snapshot, question: Question, side: int = 400) -> Array:
    """(side, side, 3) uint8: a question's patch, outlined in wide surroundings."""
    tile = snapshot.files.tile_at(*question.place)
    crop = _surroundings(question.window, tile, QUESTION_SURROUNDINGS, QUESTION_LEAST_SIDE)
    return _outlined(_picture(snapshot, tile, crop, side), crop, question.window, question.mask)


def image_thumbnail(snapshot: Snapshot, name: str, side: int = 128, by: By | None = "topic") -> Array:
    """(h, w, 3) uint8, at most `side` long: an image's middle plane, tinted by topic or class unless None."""
    source = snapshot.source(name)
    plane = source.planes // 2
    picture = source.thumbnail(plane, side).copy()
    if by is None or snapshot.model is None:
        return picture
    tiles = snapshot.tiles(name, plane)
    if len(tiles) > OVERLAY_TILES:
        return picture
    members = legend_items(snapshot.legend, by)
    # Row -1 serves the pixels with no data, and the topics of no item.
    tints = np.vstack([membership(snapshot.model.topics, members) @ _tints(members), np.zeros(4)])
    rows, columns = (
        ((np.arange(small) + 0.5) * full / small).astype(int)
        for small, full in zip(picture.shape[:2], source.shape, strict=True)
    )
    for tile in tiles:
        in_rows = (rows >= tile.core.top) & (rows < tile.core.bottom)
        in_columns = (columns >= tile.core.left) & (columns < tile.core.right)
        samples = np.ix_(*tile.cells(rows[in_rows], columns[in_columns]))
        likeliest = np.append(snapshot.segmenter.inference(tile).probabilities.argmax(1), -1)
        tint = tints[likeliest[snapshot.segmenter.prepared(tile).regions[samples]]]
        part = np.ix_(in_rows, in_columns)
        picture[part] = picture[part] + (tint[..., :3] - picture[part]) * tint[..., 3:]
    return picture


def _tints(members: Sequence[LegendItem]) -> Array:
    """(G, 4) red, green, blue and opacity."""
    return np.array([[*rgb(item.color), OVERLAY_OPACITY] for item in members]).reshape(-1, 4)


def _surroundings(window: Window, tile: Tile, times: float, least: int) -> Window:
    """A square about a window, at least `least` working pixels wide, moved to lie within its tile."""
    bounds = tile.padded
    side = int(min(max(times * max(window.shape), least / tile.factor), *bounds.shape))
    top = min(max((window.top + window.bottom - side) // 2, bounds.top), bounds.bottom - side)
    left = min(max((window.left + window.right - side) // 2, bounds.left), bounds.right - side)
    return Window(top, left, top + side, left + side)


def _picture(snapshot: Snapshot, tile: Tile, crop: Window, side: int) -> Array:
    read = min(side, crop.shape[0])
    return _resized(to_rgb(read_reduced(snapshot.source(tile.image), tile.plane, crop, (read, read))), side)


def _over(crop: Window, window: Window, mask: Array) -> Array:
    """A mask that lies over a window, as 0 and 255 over a crop."""
    inside, shared = np.zeros(crop.shape, np.uint8), window.intersection(crop) or window
    inside[shared.relative_to(crop).slices] = mask[shared.relative_to(window).slices] * 255
    return inside


def _outlined(picture: Array, crop: Window, window: Window, mask: Array) -> Array:
    """The picture of a crop, with a line around a mask that lies over a window."""
    inside = _over(crop, window, mask)
    width = 1 + len(picture) // 300
    # The line runs just outside, so that it hides nothing of a thin patch.
    grown = cv2.dilate((_resized(inside, len(picture)) > 100).view(np.uint8), np.ones((2 * width + 1,) * 2))
    outlines = cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    # A bright line on a dark one shows on any picture.
    cv2.drawContours(picture, outlines, -1, (0, 0, 0), width + 1, cv2.LINE_AA)
    cv2.drawContours(picture, outlines, -1, (255, 240, 0), width, cv2.LINE_AA)
    return picture


def _resized(square: Array, side: int) -> Array:
    method = cv2.INTER_AREA if len(square) > side else cv2.INTER_LINEAR
    return cv2.resize(square, (side, side), interpolation=method)
