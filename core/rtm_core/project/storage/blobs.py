"""Files of a project that are named after their content and never rewritten.

project.json lists the blobs in use, so replacing that one file switches from one whole state to the next.
"""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from rtm_core.errors import RtmError

UNDO_FOLDER = ".undo"
BLOB_FOLDERS = ("labels", "model", UNDO_FOLDER)
BLOB_NAME = re.compile(r"(labels|model|\.undo)/[\w-]+\.(?P<digest>[0-9a-f]{20})\.(png|npz|zip)", re.ASCII)


def digest(*parts: object) -> str:
    """A short digest of bytes, or of the text of anything else."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else repr(part).encode())
    return hasher.hexdigest()[:20]


class Blob:
    """Bytes that stay in memory once read, so that running work and a rescue outlive the file."""

    __slots__ = ("_data", "folder", "name")

    def __init__(self, name: str, folder: Path | None = None, data: bytes | None = None) -> None:
        self.name, self.folder, self._data = name, folder, data

    @classmethod
    def of(cls, stem: str, suffix: str, data: bytes) -> Self:
        return cls(f"{stem}.{digest(data)}.{suffix}", data=data)

    @property
    def loaded(self) -> bool:
        return self._data is not None

    def read(self) -> bytes:
        if self._data is None:
            assert self.folder is not None
            path = self.folder / self.name
            data = None
            with suppress(OSError):
                data = path.read_bytes() if path.is_file() else None
            if data is None or digest(data) != self.name.split(".")[-2]:
                raise RtmError(
                    f"{path} is missing or damaged. If another program has just changed the project, "
                    "try again; otherwise restore the file from a backup."
                )
            self._data = data
        return self._data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Blob) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Blob({self.name!r})"


def load(blobs: Iterable[Blob]) -> None:
    """Read into memory those that can be read. A damaged one is reported when it is used."""
    for blob in blobs:
        with suppress(RtmError):
            blob.read()


class BlobSource(NamedTuple):
    """Where the blobs that a project.json names are: among those `known` by name, or else in a folder."""

    folder: Path
    known: dict[str, Blob]


def _validate(value: Any, info: ValidationInfo) -> Blob:
    if isinstance(value, Blob):
        return value
    if not isinstance(value, str) or not BLOB_NAME.fullmatch(value):
        raise ValueError("not a file of the project's labels or model folder")
    source = info.context
    assert isinstance(source, BlobSource)
    return source.known.setdefault(value, Blob(value, folder=source.folder))


BlobField = Annotated[
    Blob, PlainValidator(_validate), PlainSerializer(lambda blob: blob.name, return_type=str)
]
"""A blob in project.json. Validation takes a `BlobSource` as its context."""
