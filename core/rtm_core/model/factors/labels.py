"""Painted pixels as the soft-label factor L (RTM section 6.1)."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.corpus import Votes
from rtm_core.model.recipe import Recipe

_FORBIDDEN = -1e4
_OVERLOOKED = 0.1


def painted_pixels(votes: Votes, regions: int, classes: Array) -> Array:
    """(R, K) pixels painted in each region with each topic's class; `classes` is 0 for none."""
    pixels = np.zeros((regions, len(classes)), np.float32)
    entries, topics = np.nonzero(votes.classes[:, None] == classes)
    pixels[votes.regions[entries], topics] = votes.pixels[entries]
    return pixels


def label_term(
    pixels: Array, classes: Array, recipe: Recipe, complete: Array | None = None, dense: bool = True
) -> Array:
    """log L (R, K) for the regions of one image.

    `complete` lists the classes of an image whose labels name them all. The others' topics then put their
    mass on the non-image region. ε shrinks with the region count, or normalising would weaken the labels.
    Unless the labels are `dense`, a class that they lack is only unlikely: a few strokes easily miss one.
    """
    most = pixels.max(1, keepdims=True, initial=0)
    likelihood = np.where(most > 0, pixels / np.maximum(most, 1), np.float32(1))
    absent = (classes > 0) & ~np.isin(classes, classes if complete is None else complete)
    likelihood[:, absent] *= 0 if dense else _OVERLOOKED
    if recipe.hard_labels:
        return np.where((likelihood < 1) & ((most > 0) | dense), _FORBIDDEN, 0).astype(np.float32)
    if complete is None or not dense:
        return np.log(np.maximum(likelihood, np.float32(recipe.label_floor)))
    epsilon = recipe.label_floor / (len(pixels) + 1)
    likelihood = np.maximum(likelihood, epsilon)
    outside = np.where(likelihood.max(0, initial=0) <= epsilon, 1, epsilon)
    return np.log(likelihood / (likelihood.sum(0) + outside)).astype(np.float32)
