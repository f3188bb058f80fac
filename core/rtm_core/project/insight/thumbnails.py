"""Small RGB pictures of regions in their surroundings, and of whole images under their prediction."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.colors import rgb
from rtm_core.images.viewing import to_rgb
from rtm_core.images.window import Window
from rtm_core.project.insight.places import Region
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import By, LegendItem, legend_items, membership

SURROUNDINGS = 2.5
"""A region's picture is this many times as wide as the region..."""
LEAST_SURROUNDINGS = 0.17
"""...and at least this share of its tile, so that a tiny region shows what it is part of."""
OTHER_TOPICS = 0.55
"""Their brightness in the picture of a region."""
OVERLAY_OPACITY = 0.45
OVERLAY_TILES = 16
"""A plane with more tiles than this is shown bare: predicting all of it is too much for a thumbnail."""


def region_thumbnail(snapshot: Snapshot, region: Region, side: int = 96, outlined: bool = True) -> Array:
    """(side, side, 3) uint8: a region amid its surroundings, with other topics dimmed."""
    tile = region.tile
    mask = region.mask(snapshot).view(np.uint8)
    crop = _surroundings(mask)
    top, left = tile.padded.top + crop.top, tile.padded.left + crop.left
    window = Window(top, left, top + crop.shape[0], left + crop.shape[1])
    picture = _resized(to_rgb(snapshot.source(tile.image).read(tile.plane, window)), side)
    if snapshot.model:
        likeliest = np.append(snapshot.segmenter.inference(tile).probabilities.argmax(1), -1)
        alike = likeliest[snapshot.segmenter.prepared(tile).regions[crop.slices]] == likeliest[region.index]
        brightness = _resized(np.where(alike, 1, OTHER_TOPICS).astype(np.float32), side)
        picture = (picture * brightness[..., None]).astype(np.uint8)
    if outlined:
        inside = (_resized(mask[crop.slices] * 255, side) > 127).view(np.uint8)
        outlines = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        # A light line on a dark one shows on any picture.
        cv2.drawContours(picture, outlines, -1, (0, 0, 0), 2, cv2.LINE_AA)
        cv2.drawContours(picture, outlines, -1, (255, 255, 255), 1, cv2.LINE_AA)
    return picture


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
        samples = np.ix_(rows[in_rows] - tile.padded.top, columns[in_columns] - tile.padded.left)
        likeliest = np.append(snapshot.segmenter.inference(tile).probabilities.argmax(1), -1)
        tint = tints[likeliest[snapshot.segmenter.prepared(tile).regions[samples]]]
        part = np.ix_(in_rows, in_columns)
        picture[part] = picture[part] + (tint[..., :3] - picture[part]) * tint[..., 3:]
    return picture


def _tints(members: Sequence[LegendItem]) -> Array:
    """(G, 4) red, green, blue and opacity."""
    return np.array([[*rgb(item.color), OVERLAY_OPACITY] for item in members]).reshape(-1, 4)


def _surroundings(mask: Array) -> Window:
    """A square about a region, moved to lie within the tile."""
    left, top, width, height = cv2.boundingRect(mask)
    wanted = max(SURROUNDINGS * max(width, height), LEAST_SURROUNDINGS * math.sqrt(mask.size), 48)
    side = int(min(wanted, *mask.shape))
    top = min(max(top + (height - side) // 2, 0), mask.shape[0] - side)
    left = min(max(left + (width - side) // 2, 0), mask.shape[1] - side)
    return Window(top, left, top + side, left + side)


def _resized(square: Array, side: int) -> Array:
    method = cv2.INTER_AREA if len(square) > side else cv2.INTER_LINEAR
    return cv2.resize(square, (side, side), interpolation=method)
