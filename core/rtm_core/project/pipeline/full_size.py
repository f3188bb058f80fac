"""From a map on a tile's working grid to one of the image's own pixels, with outlines fitted to those."""

import math

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.parallel import map_in_order
from rtm_core.project.pipeline.documents import Documents
from rtm_core.project.pipeline.tiles import Tile

BLOCK_SIDE = 2048
MARGIN = 6
"""In working pixels: about as far as an outline feels its surroundings."""
ROUNDS = 2


def full_size(documents: Documents, tile: Tile, topics: Array, owners: Array | None) -> Array:
    """Topic ids over the padded window. `owners` is for `fit_outlines`; without it nothing is fitted.

    The map is doubled and fitted in turn, so that each step has only to move an outline by a pixel or two.
    """
    import cv2

    from rtm_core.regions.outlines import fit_outlines

    if tile.factor == 1:
        return topics
    # Every pixel with data gets a topic, even if its working cell has none.
    topics = np.where(topics > 0, topics, cv2.dilate(topics, np.ones((3, 3), np.uint8)))
    doublings = 1 if owners is None else max(math.ceil(-math.log2(tile.factor) - 0.25), 1)

    def enlarged(block: Window) -> Array:
        wide = block.padded(math.ceil(MARGIN / tile.factor), (tile.padded.bottom, tile.padded.right))
        wide = wide.intersection(tile.padded) or block
        guides, missing = _guides(documents, tile, wide, doublings)
        labels = tile.at(topics, wide, guides[0].shape[:2])
        for guide in guides:
            labels = cv2.resize(labels, guide.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            if guide is guides[-1] and missing is not None:
                labels[missing] = 0
            if owners is not None:
                labels = fit_outlines(labels, guide, owners, ROUNDS)
        return labels[block.relative_to(wide).slices]

    result, blocks = np.empty(tile.padded.shape, topics.dtype), list(tile.padded.split(BLOCK_SIDE))
    for labels, block in zip(map_in_order(enlarged, blocks), blocks, strict=True):
        result[block.relative_to(tile.padded).slices] = labels
    return result


def _guides(documents: Documents, tile: Tile, window: Window, count: int) -> tuple[list[Array], Array | None]:
    """The window's colours, each level twice as large as the last, and where it has no data, if anywhere."""
    import cv2

    def read() -> tuple[list[Array], Array | None]:
        guide, missing = documents.extractor.guide(documents.files.full_pixels(tile, window))
        guides = [guide]
        while len(guides) < count:
            half = [-(-side // 2) for side in guides[0].shape[1::-1]]
            guides.insert(0, cv2.resize(guides[0], half, interpolation=cv2.INTER_LINEAR))
        return guides, missing

    return documents.files.workspace.guides.get((documents.key(tile), window), read)
