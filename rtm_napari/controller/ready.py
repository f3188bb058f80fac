"""A topic map that a worker computes along with an image or a model, so that they appear together."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from rtm_core import RtmError
from rtm_core.arrays import Array

if TYPE_CHECKING:
    from rtm_core.project import Snapshot


class Ready(NamedTuple):
    subject: object
    """See `subject_of`."""
    topics: Array


def subject_of(snapshot: Snapshot, name: str, plane: int) -> object:
    """All that a plane's topic map depends on."""
    state = snapshot.state
    return state.model and state.model.topics, name, plane, state.images.get(name), state.excluded.get(name)


def ready_map(snapshot: Snapshot, name: str, plane: int) -> Ready | None:
    """A plane's topic map, if it takes only a moment."""
    # Whatever is wrong with the image or the model is reported when the map is computed the slow way.
    with suppress(RtmError):
        (tile, *others), segmenter = snapshot.tiles(name, plane), snapshot.segmenter
        if snapshot.state.model and not others and segmenter.documents.at_hand(segmenter.documents.key(tile)):
            return Ready(subject_of(snapshot, name, plane), snapshot.topic_map(name, plane))
    return None
