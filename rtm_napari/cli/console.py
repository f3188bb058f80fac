"""What commands print: progress, tables and skipped files."""

import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import typer

from rtm_core.progress import Progress, silent


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each stage on a terminal, and nothing in a log or a pipe."""
    if not sys.stderr.isatty():
        yield silent
        return
    current: tuple[str, int] | None = None
    bar: Any = None
    with ExitStack() as stack:

        def progress(stage: str, done: int, total: int) -> None:
            nonlocal current, bar
            if (stage, total) != current or done < bar.pos:
                stack.close()
                current = stage, total
                shown = typer.progressbar(
                    length=max(total, 1), label=stage, file=sys.stderr, show_pos=total > 0
                )
                bar = stack.enter_context(shown)
            bar.update(done - bar.pos)

        yield progress


def say(text: str, err: bool = False) -> None:
    """Print a line. Names come from files, so characters that a terminal cannot take are replaced."""
    typer.echo(
        "".join("?" if unicodedata.category(c) in ("Cc", "Cs") and c != "\n" else c for c in text), err=err
    )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(note)


def finish(skipped: Mapping[Any, str]) -> None:
    """Name the files that were left out, and fail if there were any."""
    for reason in skipped.values():
        say(f"Skipped: {reason}", err=True)
    if skipped:
        raise typer.Exit(1)
