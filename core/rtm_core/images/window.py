"""Rectangular parts of a plane."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Window:
    """Rows `top` to `bottom` and columns `left` to `right`, the ends excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "Window":
        return cls(0, 0, int(shape[0]), int(shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def intersection(self, other: "Window") -> "Window | None":
        """The pixels in both windows, or None if they share none."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Window(top, left, bottom, right) if top < bottom and left < right else None

    def padded(self, margin: int, shape: Sequence[int]) -> "Window":
        """Grown on every side, but not past a plane of this shape."""
        return Window(
            max(self.top - margin, 0),
            max(self.left - margin, 0),
            min(self.bottom + margin, shape[0]),
            min(self.right + margin, shape[1]),
        )

    def relative_to(self, other: "Window") -> "Window":
        """The same pixels, counted from the corner of another window."""
        return Window(
            self.top - other.top, self.left - other.left, self.bottom - other.top, self.right - other.left
        )

    def split(self, side: int) -> Iterator["Window"]:
        """Squares that cover the window, row by row; the last ones may be smaller."""
        for top in range(self.top, self.bottom, side):
            for left in range(self.left, self.right, side):
                yield Window(top, left, min(top + side, self.bottom), min(left + side, self.right))
