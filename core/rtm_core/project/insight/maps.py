"""Pictures of what the model computes for each region, for the viewer's optional layers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import legend_items, membership

if TYPE_CHECKING:
    from rtm_core.model.topic_model import Inference

MEETING_WIDTH = 3
"""Pixels marked on each side of a border between two items."""


def probability_map(snapshot: Snapshot, name: str, plane: int, window: Window | None, topic: int) -> Array:
    """How likely each pixel's region is to be of a topic, from 0 to 1."""
    chosen = np.equal(snapshot.segmenter.model.topics, topic)
    return snapshot.segmenter.region_map(
        lambda found: found.probabilities[:, chosen].sum(1), name, plane, window
    )


def context_map(snapshot: Snapshot, name: str, plane: int, window: Window | None, topic: int) -> Array:
    """How much a region's neighbours favour a topic (RTM's fig. 5): 1 most of all topics, 0 least of all."""
    chosen = np.equal(snapshot.segmenter.model.topics, topic)

    def favour(found: "Inference") -> Array:
        term = found.terms["context"]
        odds = np.exp(term - term.max(1, keepdims=True))
        least = odds.min(1, keepdims=True)
        return ((odds - least) / np.maximum(1 - least, 1e-6))[:, chosen].sum(1)

    return snapshot.segmenter.region_map(favour, name, plane, window)


def uncertainty_map(snapshot: Snapshot, name: str, plane: int, window: Window | None) -> Array:
    """0 where one class is certain, and 1 where the two likeliest tie."""
    gather = membership(snapshot.segmenter.model.topics, legend_items(snapshot.legend, "class"))
    return snapshot.segmenter.region_map(
        lambda found: uncertainty(found.probabilities, gather), name, plane, window
    )


def uncertainty(probabilities: Array, gather: Array) -> Array:
    """(R,) one minus the lead of the likeliest item, given a `membership` matrix (K, G).

    Doubt between two topics of one class is no doubt about the mask. Topics of no item count as one more.
    """
    grouped = probabilities @ gather
    padded = np.column_stack([grouped, 1 - grouped.sum(1), np.zeros(len(grouped))])
    second, first = np.sort(padded, axis=1)[:, -2:].T
    return np.clip(1 - first + second, 0, 1).astype(np.float32)


def meeting_map(
    snapshot: Snapshot,
    name: str,
    plane: int,
    window: Window | None,
    first: Sequence[int],
    second: Sequence[int],
) -> Array:
    """1 along the borders between two sets of topics. A set meets itself all over its area."""
    topics = snapshot.topic_map(name, plane, window)
    one, other = np.isin(topics, first).view(np.uint8), np.isin(topics, second).view(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * MEETING_WIDTH + 1,) * 2)
    return np.maximum(one * cv2.dilate(other, disc), other * cv2.dilate(one, disc))
