"""The list of the files that exports wrote in a folder.

They are the only files that the next export may replace, and they are never taken for source images.
"""

from collections.abc import Iterable
from pathlib import Path

from rtm_core.errors import RtmError

INVENTORY = ".rtm-export"
OVERLAYS, PROBABILITIES = "overlays", "probabilities"
"""The subfolders of an export whose pictures are not masks."""


def exported_files(folder: Path) -> set[str]:
    """Relative to the folder. Without a readable list, there are none."""
    try:
        return set((folder / INVENTORY).read_text(encoding="utf-8").split("\n")) - {""}
    except (OSError, UnicodeDecodeError):
        return set()


def note_exported(folder: Path, files: Iterable[str]) -> None:
    """The list only grows, by one write, so exports that run side by side all get into it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / INVENTORY).open("ab") as stream:
            stream.write("".join(f"\n{file}" for file in files).encode())
    except OSError as error:
        raise RtmError(
            f"Cannot write to {folder}: {error.strerror}. "
            "Check that the disk has room and the folder is writable."
        ) from error
