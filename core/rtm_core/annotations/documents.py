"""Reading an annotation file whole, within a limit, and naming it when it is not what it should be."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rtm_core.errors import Cancelled, RtmError
from rtm_core.limits import MAX_ANNOTATION_BYTES


def check_size(path: Path, size: int, limit: int = MAX_ANNOTATION_BYTES) -> None:
    if size > limit:
        raise RtmError(
            f"{path} holds {size / 2**20:,.0f} MB; the limit is {limit // 2**20} MB. "
            "Check that it is the right file, or split it."
        )


def read_bytes(path: Path, limit: int = MAX_ANNOTATION_BYTES) -> bytes:
    try:
        check_size(path, path.stat().st_size, limit)
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise RtmError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except UnicodeDecodeError as error:
        raise RtmError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise RtmError(f"{path} is not valid JSON ({error}). Export it again.") from error


@contextmanager
def understanding(path: Path, kind: str) -> Iterator[None]:
    """Name the file when its content is not what its format prescribes, which can raise any error."""
    try:
        yield
    except (RtmError, Cancelled):
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise RtmError(f"{path} cannot be read as {kind} ({cause[:120]}). Export it again.") from error
