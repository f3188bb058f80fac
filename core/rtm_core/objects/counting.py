"""One block's objects of the counted classes: holes closed, and touching objects split."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.objects.holes import close_holes, inner_holes
from rtm_core.objects.settings import ClassSettings
from rtm_core.objects.splitting import split
from rtm_core.objects.volume import Block, Volume

SAMPLED_PLANES, SAMPLED_PIXELS = 8, 2**15
"""From which the colours of a class and of its surroundings are taken."""
GROUND_SHARE = 0.1
"""A class around this much of the objects is their ground. Others, such as a nucleus in a cell, stay."""


def counted_objects(volume: Volume, wanted: Mapping[int, ClassSettings], block: Block) -> tuple[Array, Array]:
    """Ids over the padded block, and the class of each id."""
    mask, places = volume.read(volume.classes, block.padded), list(volume.places(block.padded))
    painted = volume.read(volume.painted, block.padded) > 0
    pixels = lru_cache(1)(lambda index: volume.pixels(*places[index]))
    ids, classes = np.zeros(mask.shape, np.int32), [0]
    for id, settings in wanted.items():
        if not (own := mask == id).any():
            continue
        likeness = _likeness(own, pixels)
        is_ground, allowed, solid = np.zeros(256, bool), own.copy(), own.copy()
        is_ground[_grounds(mask, own)] = True
        is_ground[list(wanted)] = False
        for z in range(len(places)):
            free = ~painted[z] & np.isfinite(likeness[z]) & (ids[z] == 0)
            allowed[z] |= is_ground[mask[z]] & free
            np.nan_to_num(likeness[z], copy=False)
            holes = inner_holes(own[z], (likeness[z] > 0.5) | ~is_ground[mask[z]])
            solid[z] |= holes
            likeness[z][holes] = 1
        found, count = split(solid, likeness, painted & own, volume.z_step, settings)
        for plane, may, out in zip(found, allowed, ids, strict=True):
            close_holes(plane)
            np.copyto(out, plane + (len(classes) - 1), where=may & (plane > 0))
        classes += [id] * count
    return ids, np.array(classes)


def _likeness(mask: Array, pixels: Callable[[int], Array]) -> Array:
    """float32 brightness or colour, scaled so that the surroundings are 0 and the class is 1 on average.

    That makes dark objects and any stain look like bright ones. It is NaN where there is no data.
    """
    holding = np.flatnonzero(mask.any((1, 2)))
    step = mask[0].size // SAMPLED_PIXELS | 1
    samples = [
        (pixels(z).reshape(mask[z].size, -1)[::step], mask[z].ravel()[::step])
        for z in holding[:: -(-len(holding) // SAMPLED_PLANES)].tolist()
    ]
    values, inside = (np.concatenate(parts) for parts in zip(*samples, strict=True))
    known = np.isfinite(values[:, 0])
    ours, others = values[inside & known], values[~inside & known]
    weights, zero = np.zeros(values.shape[1], np.float32), np.float32(-1)
    if len(ours) and len(others) and (contrast := ours.mean(0) - others.mean(0)).any():
        weights = contrast / (ours.var(0) + others.var(0) + 1e-8)
        weights /= weights @ contrast
        zero = others.mean(0) @ weights
    likeness = np.empty(mask.shape, np.float32)
    for z, plane in enumerate(likeness):
        plane[...] = np.einsum("yxc,c->yx", pixels(z), weights) - zero
    return likeness


def _grounds(mask: Array, own: Array) -> Array:
    """0, and the classes that lie around the outside of the objects."""
    counts = np.zeros(256, np.int64)
    for classes, plane in zip(mask, own, strict=True):
        outlines = cv2.findContours(plane.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        filled = cv2.drawContours(np.zeros(plane.shape, np.uint8), outlines, -1, (1,), cv2.FILLED)
        counts += np.bincount(classes[cv2.dilate(filled, np.ones((3, 3), np.uint8)) > filled], minlength=256)
    return np.append(0, np.flatnonzero(counts > GROUND_SHARE * counts.sum()))
