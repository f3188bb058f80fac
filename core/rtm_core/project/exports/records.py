"""What is kept of each finished image until the whole export is done, so that it can be resumed."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from rtm_core.arrays import Array
from rtm_core.atomic import atomic_write
from rtm_core.project.exports.destination import file_digest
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
    digests: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Of its files as they were written."""
    source_digest: str = ""
    doubt: str | None = None
    """Why its mask may be wrong."""
    adjustment: str | None = None
    zoom: float = 1
    """See `Files.zoom`."""
    """How its values were brought to the model's range, if they were."""
    pixels: tuple[dict[int, int], ...] = ()
    """Per plane, the pixels with data that have each id, 0 included."""
    pixel_area: float | None = None
    ground_areas: tuple[dict[int, float], ...] = ()
    """On a map, per plane, the true area of each id."""
    unit: str | None = None
    channels: tuple[str, ...] = ()
    """All that its file has, as in the objects' means and totals."""
    volumes: tuple[int, ...] = ()
    """The first plane of each volume, or each plane if there is no Z."""
    solid: bool = False
    """Whether its objects are 3-D."""
    object_unit: str | None = None
    """Of the objects' lengths; None for pixels."""
    category: str | None = None


@dataclass(frozen=True)
class Records:
    """One image's working files in the export folder."""

    out: Path
    name: str

    def path(self, suffix: str) -> Path:
        return self.out / UNFINISHED / f"{digest(self.name)}.{suffix}"

    def waiting(self, file: str) -> Path:
        """Where one of its files is written, to wait for the others."""
        return self.path("waiting") / f"{digest(file)}{Path(file).suffix}"

    def finished(self, key: str) -> ImageResult | None:
        """The result of an earlier run on the same input, if its files are still as it left them."""
        try:
            result = ImageResult.model_validate_json(self.path("json").read_bytes())
        except (OSError, ValidationError):
            return None
        whole = result.key == key and all(
            (file_digest(self.waiting(file)) or file_digest(self.out / file)) == written
            for file, written in result.digests.items()
        )
        return result if whole else None

    def clear_scratch(self) -> None:
        """Delete the files that wait, and the pixels that they were made from."""
        for folder in ("waiting", "pixels"):
            shutil.rmtree(self.path(folder), ignore_errors=True)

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
        self.clear_scratch()
        with suppress(OSError):
            self.path("json").unlink(missing_ok=True)
            self.path("npy").unlink(missing_ok=True)
            (self.out / UNFINISHED).rmdir()
