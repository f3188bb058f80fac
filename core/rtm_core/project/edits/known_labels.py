"""Keeps a caller who writes back an old array of labels from erasing what another process has added."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.state import State


class KnownLabels:
    def __init__(self) -> None:
        self._known: dict[str, SparseMask] = {}
        """For images that another process has labelled, the labels as this one's caller knows them."""

    def note(self, previous: State, current: State) -> None:
        for name, sparse in (current.labels | previous.labels).items():
            if name not in self._known and previous.labels.get(name) != current.labels.get(name):
                patches = sparse.patches.items() if name in previous.labels else ()
                self._known[name] = sparse.but(patches={key: p for key, p in patches if p.file.loaded})

    def follow(self, before: State, after: State) -> None:
        """The caller knows what its own edits and undo did."""
        for name, known in self._known.items():
            old, new = (state.labels.get(name) or known.but(patches={}) for state in (before, after))
            if known.shape == old.shape == new.shape:
                self._known[name] = _followed(known, old, new)

    def saw(self, name: str, plane: int, window: Window, labels: Array) -> None:
        if name in self._known:
            self._known[name] = self._known[name].written(plane, window, labels)

    def changes(self, name: str, plane: int, window: Window, labels: Array) -> Array | None:
        """The pixels that the caller means to change, or None if it knows the labels as they are."""
        return labels != self._known[name].read(plane, window) if name in self._known else None


def _followed(known: SparseMask, old: SparseMask, new: SparseMask) -> SparseMask:
    def edit(key: str, pixels: Array) -> Array:
        now = new.pixels(key)
        return np.where(old.pixels(key) == now, pixels, now)

    return known.edited(old.differing(new), edit)
