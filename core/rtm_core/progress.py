"""How long work reports to its caller."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage, the steps done and their total (0 if unknown). It may raise `Cancelled`."""


def silent(stage: str, done: int, total: int) -> None:
    """The default `Progress`."""
