"""Undo and redo. A step is taken back without disturbing strokes that were painted since."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from rtm_core.arrays import Array
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.state import State, updated

DEPTH = 50

V = TypeVar("V")


@dataclass(frozen=True)
class Step:
    text: str
    before: State
    after: State


class History:
    def __init__(self) -> None:
        self.done: deque[Step] = deque(maxlen=DEPTH)
        self.undone: deque[Step] = deque(maxlen=DEPTH)

    def record(self, step: Step) -> None:
        self.done.append(step)
        self.undone.clear()

    def forget_image_changes(self) -> None:
        """Steps that removed images hold paths, which are wrong once the project is in another folder."""
        if any(step.before.images is not step.after.images for step in (*self.done, *self.undone)):
            self.clear()

    def clear(self) -> None:
        self.done.clear()
        self.undone.clear()


def replay(current: State, start: State, end: State) -> State:
    """Make in `current` the change that leads from `start` to `end`."""
    wholes = ("feature_settings", "model_settings", "reading", "legend", "model")
    changes = {
        field: getattr(end, field) for field in wholes if getattr(start, field) is not getattr(end, field)
    }
    complete = (dict.fromkeys(state.complete) for state in (current, start, end))
    state = current.but(
        **changes,
        images=_replay_items(current.images, start.images, end.images),
        labels=_replay_masks(current.labels, start.labels, end.labels),
        excluded=_replay_masks(current.excluded, start.excluded, end.excluded),
        categories=_replay_items(current.categories, start.categories, end.categories),
        complete=tuple(_replay_items(*complete)),
    )
    # A class stays while it has labels, even if the step that made it is taken back.
    orphans = state.painted() - {item.id for item in state.legend.classes}
    legend = state.legend.with_classes(item for item in current.legend.classes if item.id in orphans)
    return state.but(legend=legend)


def _replay_items(current: dict[str, V], start: dict[str, V], end: dict[str, V]) -> dict[str, V]:
    if start is end:
        return current
    changed = {key: value for key, value in end.items() if key not in start or start[key] != value}
    items = {key: value for key, value in current.items() if key in end or key not in start} | changed
    return {key: items[key] for key in (*end, *items) if key in items}


def _replay_masks(
    current: dict[str, SparseMask], start: Mapping[str, SparseMask], end: Mapping[str, SparseMask]
) -> dict[str, SparseMask]:
    changes = {}
    for name in (*start, *end):
        if name not in changes and start.get(name) is not end.get(name):
            blank = (end.get(name) or start[name]).but(patches={})
            changes[name] = _replay_mask(*(side.get(name, blank) for side in (current, start, end)))
    return updated(current, changes)


def _replay_mask(current: SparseMask, start: SparseMask, end: SparseMask) -> SparseMask:
    if current == start or not current.shape == start.shape == end.shape:
        return end

    def edit(key: str, pixels: Array) -> Array:
        return np.where(pixels == start.pixels(key), end.pixels(key), pixels)

    keys = start.patches.keys() | end.patches.keys()
    return current.edited([key for key in keys if start.patches.get(key) != end.patches.get(key)], edit)
