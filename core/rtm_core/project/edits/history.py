"""Undo and redo. The history is a part of the state, so it is saved with each edit and outlives the process.

Steps are differences between states as JSON, so a new field of `State` follows undo with no code here.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from rtm_core.errors import RtmError
from rtm_core.project.storage.blobs import BlobSource
from rtm_core.project.storage.difference import Change, apply, chained, difference
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.state import State
from rtm_core.project.storage.steps import History, Step

DEPTH = 200
MAX_BYTES = 256 * 2**20
"""Steps that replace a model keep the old one. Beyond this size the oldest go, down to `MIN_DEPTH`."""
MIN_DEPTH = 50


@dataclass(frozen=True)
class Replayed:
    """What `undo` took back or `redo` made again."""

    text: str
    image: str | None = None
    """The image that changed, if there is exactly one."""
    planes: tuple[int, ...] = ()
    """Its planes whose labels, excluded area, cuts or joins changed."""
    position: tuple[int, int] | None = None
    """The row and column of a pixel that changed in the first of them."""


def recorded(before: State, after: State, text: str) -> State:
    """`after`, with a new step that leads back to `before`."""
    changes = _changes(after, before)
    if not changes:
        return before
    step = Step.of(text, changes, before.blobs())
    return after.but(history=History(done=_trimmed((*before.history.done, step))))


def joined(before: State, after: State) -> State:
    """`after`, as a part of the last step. Undo and redo lead to the same states as they did."""
    changes = _changes(after, before)
    if not changes:
        return before

    def extended(steps: tuple[Step, ...]) -> tuple[Step, ...]:
        if not steps:
            return ()
        try:
            own, blobs = steps[-1].read()
        except RtmError:
            return ()  # Nothing beyond a damaged step can be reached, and it must not stop the work.
        return _trimmed((*steps[:-1], Step.of(steps[-1].text, chained(changes, own), before.blobs() | blobs)))

    history = before.history
    return after.but(history=History(done=extended(history.done), undone=extended(history.undone)))


def undone(state: State, folder: Path) -> State:
    """The state before the last step, if there is one."""
    history = state.history
    if not history.done:
        return state
    earlier, back = _follow(history.done[-1], state, folder)
    return earlier.but(history=History(done=history.done[:-1], undone=(*history.undone, back)))


def redone(state: State, folder: Path) -> State:
    """The state after the step that was last taken back, if there is one."""
    history = state.history
    if not history.undone:
        return state
    later, back = _follow(history.undone[-1], state, folder)
    return later.but(history=History(done=(*history.done, back), undone=history.undone[:-1]))


def _follow(step: Step, state: State, folder: Path) -> tuple[State, Step]:
    """The state that a step leads to, and the step that leads back."""
    changes, blobs = step.read()
    try:
        names = {change.path[0] for change in changes}
        fields = _json(state, names)
        apply(changes, fields)
        source = BlobSource(folder, blobs | state.blobs())
        parsed = type(state).model_validate({"format": state.format} | fields, context=source)
        other = state.but(**{name: getattr(parsed, name) for name in names})
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise step.unusable() from error
    present = state.blobs()
    for name, blob in other.blobs().items():
        if name not in present:
            blob.read()  # A state whose file was damaged could not be saved.
    return other, Step.of(step.text, _changes(other, state), present)


def _changes(start: State, end: State) -> list[Change]:
    names = [name for name, value in start if name != "history" and value is not getattr(end, name)]
    return list(difference(_json(start, names), _json(end, names)))


def _json(state: State, names: Collection[str]) -> dict[str, Any]:
    return state.model_dump(mode="json", include=set(names))


def _trimmed(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    fitting = sum(total <= MAX_BYTES for total in accumulate(step.size for step in reversed(steps)))
    return steps[-min(max(fitting, MIN_DEPTH), DEPTH) :]


def describe(text: str, before: State, after: State) -> Replayed:
    """Say where two states differ, so that a viewer can go there."""
    names = set(before.complete) ^ set(after.complete)
    masks = []
    for field, old in before:
        new = getattr(after, field)
        if isinstance(old, dict) and old is not new:
            changed = [name for name in after.images if old.get(name) != new.get(name)]
            names.update(changed)
            masks += [(old.get(name), new.get(name)) for name in changed]
    if len(names) != 1 or (name := names.pop()) not in after.images:
        return Replayed(text)
    if lines := set(before.corrections.get(name, ())) ^ set(after.corrections.get(name, ())):
        first = min(lines, key=lambda line: line.plane)
        return Replayed(text, name, (first.plane,), first.points[len(first.points) // 2])
    blank = SparseMask.blank(name, after.images[name].shape)
    for old, new in ((old or blank, new or blank) for old, new in masks):
        if all(isinstance(side, SparseMask) and side.shape == blank.shape for side in (old, new)):
            return Replayed(text, name, *_where_different(old, new))
    return Replayed(text, name)


def _where_different(old: SparseMask, new: SparseMask) -> tuple[tuple[int, ...], tuple[int, int] | None]:
    keys = sorted(old.differing(new), key=old.place)
    planes = tuple(sorted({old.place(key)[0] for key in keys}))
    with suppress(RtmError):  # A damaged file is reported when it is shown.
        for key in keys:
            if len(pixels := np.argwhere(old.pixels(key) != new.pixels(key))):
                window, (row, column) = old.place(key)[1], pixels[len(pixels) // 2].tolist()
                return planes, (window.top + row, window.left + column)
    return planes, None
