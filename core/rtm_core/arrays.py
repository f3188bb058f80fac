"""Array types, and the flat form in which results are cached and saved."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
"""Named numeric or string arrays: what `numpy.savez` stores without pickle."""


def nest(prefix: str, arrays: Arrays) -> Arrays:
    """Put arrays under a prefix, so that several parts can share one file."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays that `nest` put under a prefix; empty if there are none."""
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
