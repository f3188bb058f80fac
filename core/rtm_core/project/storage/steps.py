"""The undo history as it is saved: one file for each step, which holds only what the step changed."""

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from pydantic import TypeAdapter

from rtm_core.errors import RtmError
from rtm_core.project.storage.blobs import UNDO_FOLDER, Blob, BlobField
from rtm_core.project.storage.difference import Change, strings
from rtm_core.project.storage.legend import Record

_CHANGES = "changes.json"


class Step(Record):
    """The way from a state to its neighbour in the history."""

    text: str
    file: BlobField
    """A zip of the changes to project.json, and of the label and model files that they name."""
    size: int

    @classmethod
    def of(cls, text: str, changes: Sequence[Change], blobs: Mapping[str, Blob]) -> Self:
        """`blobs` are the files that the changes may name."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_CHANGES), json.dumps(changes))
            for name in sorted(blobs.keys() & strings([change.value for change in changes])):
                with suppress(RtmError):  # A damaged file must not stop the edit that replaces it.
                    archive.writestr(zipfile.ZipInfo(name), blobs[name].read())
        data = buffer.getvalue()
        return cls(text=text, file=Blob.of(f"{UNDO_FOLDER}/step", "zip", data), size=len(data))

    def read(self) -> tuple[list[Change], dict[str, Blob]]:
        """What was given to `of`."""
        data = self.file.read()
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > len(data):
                    raise ValueError("it is compressed")
                files = {name: archive.read(name) for name in archive.namelist()}
            changes = TypeAdapter(list[Change]).validate_python(json.loads(files.pop(_CHANGES)))
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise self.unusable() from error
        return changes, {name: Blob(name, data=content) for name, content in files.items()}

    def unusable(self) -> RtmError:
        return RtmError(f"{self.file.name} does not fit this project, so “{self.text}” has to stay as it is.")


class History(Record):
    """In both lists, the last step is the one next to the present state."""

    done: tuple[Step, ...] = ()
    undone: tuple[Step, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """The workers of a cluster undo nothing."""
        return type(self), ()

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.done + self.undone
