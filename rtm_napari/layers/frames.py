"""The part of an image that the derived layers cover: all of it, or on huge images what is on screen."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_napari.controller.controller import is_whole

SCREEN_CELLS = 2048
"""On a huge plane, the screen's longer side is at most this many cells: finer than it can show."""
BLOCK = 1024
Plane = Callable[[int], Array]


@dataclass(frozen=True)
class Frame:
    """A window of every plane of one image, in square cells of `step` pixels."""

    image: str
    plane_shape: tuple[int, ...]
    window: Window
    step: int = 1

    @classmethod
    def around(cls, image: str, plane_shape: tuple[int, ...], shape: tuple[int, int], seen: Window) -> Self:
        """A frame that holds the pixels `seen`, with room to pan."""
        if is_whole(shape):
            return cls(image, plane_shape, Window.whole(shape))
        step = min(2 ** max(0, math.ceil(math.log2(max(*seen.shape, 1) / SCREEN_CELLS))), BLOCK)
        near = seen.padded(max(seen.shape) // 4, shape)
        top, left = (start // BLOCK * BLOCK for start in (near.top, near.left))
        bottom, right = (-(-end // BLOCK) * BLOCK for end in (near.bottom, near.right))
        return cls(image, plane_shape, Window(top, left, min(bottom, shape[0]), min(right, shape[1])), step)

    @property
    def shape(self) -> tuple[int, int]:
        """In cells."""
        rows, columns = self.cells(self.window)
        return rows.stop, columns.stop

    def serves(self, wanted: "Frame", seen: Window) -> bool:
        """Whether there is no need to move to the frame `wanted` to show the pixels `seen`."""
        return self.step == wanted.step and self.window.intersection(seen) == seen

    def cells(self, window: Window) -> tuple[slice, slice]:
        """The cells whose first pixel lies in a window."""
        inner = window.relative_to(self.window)
        top, left, bottom, right = (
            -(-edge // self.step) for edge in (inner.top, inner.left, inner.bottom, inner.right)
        )
        return slice(top, bottom), slice(left, right)

    def sample(self, values: Array, window: Window) -> Array:
        """The first pixel of each of those cells, from values over the window."""
        return values[-window.top % self.step :: self.step, -window.left % self.step :: self.step]

    def blocks(self) -> Iterator[Window]:
        return self.window.split(BLOCK)

    def shrink(self, labels: Array) -> Array:
        """A block's labels as cells. Unlike `sample`, it keeps strokes thinner than a cell."""
        for axis in range(2 if self.step > 1 else 0):
            labels = np.maximum.reduceat(labels, np.arange(0, labels.shape[axis], self.step), axis)
        return labels

    def grow(self, cells: Array, block: Window) -> Array:
        """A block's cells as pixels."""
        return cells.repeat(self.step, 0).repeat(self.step, 1)[: block.shape[0], : block.shape[1]]


class LazyStack:
    """A stack that napari can slice and paint, holding only the planes that were asked for.

    `plane` must be quick, and may give a blank for now. Saving, and taking whole planes, use `exact`.
    """

    def __init__(self, plane_shape: tuple[int, ...], like: Array, plane: Plane) -> None:
        self._numbers = np.arange(math.prod(plane_shape)).reshape(plane_shape)
        self._like, self._plane, self.exact = like, plane, plane
        self.shape = (*plane_shape, *like.shape)
        self.dtype = like.dtype
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: Any) -> Array:
        numbers, inner, pointwise = self._split(key)
        if pointwise:
            values = np.empty(numbers.shape, self.dtype)
            for number in np.unique(numbers):
                chosen = numbers == number
                values[chosen] = self._plane(int(number))[tuple(axis[chosen] for axis in inner)]
            return values
        # napari's slicing always says which rows and columns it wants.
        plane = self._plane if inner else self.exact
        parts = [plane(int(number))[inner] for number in numbers.flat]
        return np.array(parts, self.dtype).reshape(numbers.shape + self._like[inner].shape)

    def __setitem__(self, key: Any, values: Any) -> None:
        numbers, inner, pointwise = self._split(key)
        if pointwise:
            values = np.broadcast_to(values, numbers.shape)
            for number in np.unique(numbers):
                chosen = numbers == number
                self._plane(int(number))[tuple(axis[chosen] for axis in inner)] = values[chosen]
            return
        values = np.broadcast_to(values, numbers.shape + self._like[inner].shape)
        for index, number in np.ndenumerate(numbers):
            self._plane(int(number))[inner] = values[index]

    def _split(self, key: Any) -> tuple[Array, tuple[Any, ...], bool]:
        """The plane numbers, the key within a plane, and whether the key lists single pixels."""
        key = key if isinstance(key, tuple) else () if key is Ellipsis else (key,)
        pointwise = any(np.ndim(part) for part in key)
        if pointwise:
            key = tuple(np.broadcast_arrays(*key))
        leading = self._numbers.ndim
        return np.asarray(self._numbers[key[:leading]]), key[leading:], pointwise
