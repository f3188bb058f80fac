"""The decorator of every numba kernel."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit` that releases the GIL, and keeps the machine code on disk if there is anywhere to keep it."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # Neither the install nor the user's cache folder can be written.
            return njit(nogil=True, **options)(function)

    return decorate
