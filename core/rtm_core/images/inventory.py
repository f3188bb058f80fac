"""The list of the files that exports wrote in a folder, one JSON array to a line.

They are the only files that the next export may replace, and they are never taken for source images.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rtm_core.atomic import CannotWrite

INVENTORY = ".rtm-export"
OVERLAYS, PROBABILITIES, INSTANCES = "overlays", "probabilities", "instances"
NO_MASKS = (f"{OVERLAYS}/", f"{PROBABILITIES}/", f"{INSTANCES}/")
"""The subfolders of an export whose pictures are not masks."""


class Exported(NamedTuple):
    """One version of one file."""

    file: str
    """Relative to the folder."""
    digest: str = ""
    """Of what was written. Version 0.1.0 listed only the names."""
    source: str = ""
    """The image that it was made from, relative to the folder; none for a table."""
    source_digest: str = ""


def read_inventory(folder: Path, start: int = 0) -> tuple[list[Exported], int]:
    """The entries from a byte on, and the byte to go on from. Without a readable list, there are none."""
    try:
        with (folder / INVENTORY).open("rb") as stream:
            stream.seek(start)
            content = stream.read()
    except OSError:
        return [], start
    lines = content.decode(errors="replace").split("\n")
    return [_parsed(line) for line in lines if line], start + len(content)


def _parsed(line: str) -> Exported:
    try:
        return Exported(*map(str, json.loads(line)))
    except (ValueError, TypeError):
        return Exported(line)


def exported_files(folder: Path) -> set[str]:
    return {entry.file for entry in read_inventory(folder)[0]}


def note_exported(folder: Path, entries: Iterable[Exported]) -> None:
    """The list only grows, by one write, so exports that run side by side all get into it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / INVENTORY).open("ab") as stream:
            stream.write("".join(f"\n{json.dumps(entry)}" for entry in entries).encode())
    except OSError as error:
        raise CannotWrite.at(folder, error) from error
