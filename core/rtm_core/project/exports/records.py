"""What is kept of each finished image until the whole export is done, so that it can be resumed."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from rtm_core.arrays import Array
from rtm_core.atomic import atomic_write
from rtm_core.project.storage.blobs import digest
from rtm_core.project.storage.legend import Record

UNFINISHED = ".rtm-unfinished"


class ImageResult(Record):
    """What the tables need to know of one image."""

    name: str
    problem: str | None = None
    """Why it was skipped."""
    key: str = ""
    """A digest of all that its files depend on."""
    stamps: dict[str, tuple[int, int]] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The size and time of its files as they were written."""
    pixels: tuple[dict[int, int], ...] = ()
    """Per plane, the pixels with data that have each id, 0 included."""
    pixel_area: float | None = None
    unit: str | None = None
    category: str | None = None


@dataclass(frozen=True)
class Records:
    """One image's working files in the export folder."""

    out: Path
    name: str

    def path(self, suffix: str) -> Path:
        return self.out / UNFINISHED / f"{digest(self.name)}.{suffix}"

    def stamps(self, files: Iterable[str]) -> dict[str, tuple[int, int]]:
        statuses = {file: (self.out / file).stat() for file in files}
        return {file: (status.st_size, status.st_mtime_ns) for file, status in statuses.items()}

    def finished(self, key: str) -> ImageResult | None:
        """The result of an earlier run on the same input, if its files are still as it left them."""
        try:
            result = ImageResult.model_validate_json(self.path("json").read_bytes())
            return result if result.key == key and result.stamps == self.stamps(result.stamps) else None
        except (OSError, ValidationError):
            return None

    def save(self, result: ImageResult) -> None:
        with atomic_write(self.path("json"), durable=False) as temporary:
            temporary.write_text(result.model_dump_json(), encoding="utf-8")

    def save_objects(self, objects: Array) -> None:
        with atomic_write(self.path("npy"), durable=False) as temporary:
            np.save(temporary, objects)

    def objects(self) -> Array:
        return np.load(self.path("npy"))

    def remove(self) -> None:
        """Delete them, and their folder with the last. What cannot be deleted harms nothing."""
        shutil.rmtree(self.path("scratch"), ignore_errors=True)
        with suppress(OSError):
            self.path("json").unlink(missing_ok=True)
            self.path("npy").unlink(missing_ok=True)
            (self.out / UNFINISHED).rmdir()
