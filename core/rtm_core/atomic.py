"""Writes that leave either the old file or the whole new one."""

import os
import secrets
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rtm_core.errors import RtmError

PARTIAL = ".*.partial.*"
"""Matches the temporary files of `atomic_write`."""


class CannotWrite(RtmError):
    """The disk or the folder is at fault, so the next file would fare no better."""

    @classmethod
    def at(cls, path: Path, error: OSError) -> "CannotWrite":
        return cls(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check that the disk has room and the folder is writable."
        )


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Give a hidden temporary path with the same suffix, which replaces `path` when the block succeeds.

    Missing folders are made. `durable` waits for the disk, so that the file also survives a power cut;
    files that can be made again do without.
    """
    temporary = path.with_name(f"{_tag(path)}.{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        move_into_place(temporary, path)
    except OSError as error:
        raise CannotWrite.at(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_leftovers(paths: Iterable[Path]) -> None:
    """Delete the temporary files of these paths that a killed process left, and those of no other."""
    tagged = {(path.parent, _tag(path)) for path in paths}
    for folder in {folder for folder, _ in tagged}:
        with suppress(OSError):
            for leftover in folder.glob(PARTIAL):
                if (folder, leftover.name.rsplit(".", 3)[0]) in tagged:
                    leftover.unlink()


def _tag(path: Path) -> str:
    """Stands for the file's name, which may be too long to add to."""
    return f".{zlib.crc32(os.fsencode(path.name)):08x}"


def move_into_place(temporary: Path, path: Path) -> None:
    """Windows refuses while a reader or virus scanner has the file open, which is seldom for long."""
    for pause in (0.01, 0.05, 0.2, 0.7) if os.name == "nt" else ():
        with suppress(PermissionError):
            temporary.replace(path)
            return
        time.sleep(pause)
    temporary.replace(path)
