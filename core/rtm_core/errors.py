"""The failures that front ends show to users as they are."""

from collections.abc import Sequence


class RtmError(Exception):
    """A problem the user can mend. The message names the file, the cause and the remedy."""


class WeightsUnavailable(RtmError):
    """The backbone's weights are neither on this machine nor reachable."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few of a list, for a message."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
