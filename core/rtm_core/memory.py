"""Results kept in memory, up to a number of bytes."""

import dataclasses
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
_awaited: list[int] = []
"""For each thread that waits for a value, the thread that is computing it."""


def is_awaited() -> bool:
    """Whether another thread waits for a value that this one is computing."""
    return threading.get_ident() in _awaited


def weight(value: object) -> int:
    """About the bytes of the arrays in a value."""
    if isinstance(value, np.ndarray):
        return value.nbytes + 100
    if isinstance(value, dict):
        return sum(map(weight, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(weight, value))
    if dataclasses.is_dataclass(value):
        return sum(weight(getattr(value, field.name)) for field in dataclasses.fields(value))
    return 50


def one(value: object) -> int:
    """Weighs every value alike, for a budget that is a count."""
    return 1


class Memory:
    """Drops the least recently used, down to `fewest`. Threads that want one value share its computation."""

    def __init__(self, budget: int, weigh: Callable[[object], int] = weight, fewest: int = 1) -> None:
        self._budget, self._weigh, self._fewest, self._used = budget, weigh, fewest, 0
        self._values: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._computing: dict[Hashable, int] = {}
        self._changed = threading.Condition()

    def peek(self, key: Hashable) -> Any:
        """The value if it is at hand, else None."""
        return self._values.get(key, (None,))[0]

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._changed:
            while (thread := self._computing.get(key)) is not None:
                _awaited.append(thread)
                self._changed.wait()
                _awaited.remove(thread)
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key][0]
            self._computing[key] = threading.get_ident()
        try:
            value = compute()
            self._put(key, value)
            return value
        finally:
            with self._changed:
                del self._computing[key]
                self._changed.notify_all()

    def _put(self, key: Hashable, value: object) -> None:
        size = self._weigh(value)
        with self._changed:
            self._values[key] = value, size
            self._used += size
            while self._used > self._budget and len(self._values) > self._fewest:
                self._used -= self._values.popitem(last=False)[1][1]
