"""Writes that leave either the old file or the whole new one."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rtm_core.errors import RtmError


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Give a hidden temporary path with the same suffix, which replaces `path` when the block succeeds.

    Missing folders are made. `durable` waits for the disk, so that the file also survives a power cut;
    files that can be made again do without.
    """
    temporary = path.with_name(f".{secrets.token_hex(8)}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        _replace(temporary, path)
    except OSError as error:
        raise RtmError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check that the disk has room and the folder is writable."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _replace(temporary: Path, path: Path) -> None:
    """Windows refuses while a reader or virus scanner has the file open, which is seldom for long."""
    for pause in (0.01, 0.05, 0.2, 0.7) if os.name == "nt" else ():
        with suppress(PermissionError):
            temporary.replace(path)
            return
        time.sleep(pause)
    temporary.replace(path)
