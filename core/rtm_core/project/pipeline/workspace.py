"""What the snapshots of one project share: open files, caches and the learner."""

import io
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from rtm_core.arrays import Arrays
from rtm_core.errors import RtmError
from rtm_core.memory import Memory, one
from rtm_core.parallel import cores
from rtm_core.project.storage.blobs import Blob
from rtm_core.project.storage.cache import UNREADABLE, DiskCache, read_arrays, write_arrays
from rtm_core.project.storage.file_watcher import FileWatcher

if TYPE_CHECKING:
    from rtm_core.features.extractor import Extractor
    from rtm_core.model.corpus import Votes
    from rtm_core.model.learner import Learner
    from rtm_core.model.topic_model import TopicModel

T = TypeVar("T")
MEGABYTE = 2**20


class Workspace:
    """`passing` is for images outside the project, which are seen once and leave nothing on disk."""

    def __init__(self, folder: Path, passing: bool = False) -> None:
        self.folder, self.passing = folder, passing
        self.watcher = FileWatcher(folder, by_content=not passing)
        self.disk = DiskCache(None if passing else folder)
        self.prepared = Memory(max(256 if passing else 384, 48 * cores()) * MEGABYTE)
        self.inferences = Memory((32 if passing else 128) * MEGABYTE)
        self.maps = Memory((256 if passing else 448) * MEGABYTE)
        self.guides = Memory((1 if passing else 128) * MEGABYTE)
        self.models = Memory(4, one)
        self.extractors = Memory(4, one)
        self.indexes = Memory(6, one)
        self.scales = Memory(4, one)
        self.details = Memory(2**16, one)
        self.candidates = Memory(2, one)
        self.coverage = Memory(16 * MEGABYTE)
        self.votes: dict[str, dict[tuple[str, ...], Votes | None]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine starts with empty caches."""
        return type(self), (self.folder, self.passing)

    @cached_property
    def learner(self) -> "Learner":
        from rtm_core.model.learner import Learner

        return Learner()

    def model(self, blob: Blob) -> "TopicModel":
        from rtm_core.model.topic_model import TopicModel

        return self.models.get(blob, lambda: _decode(blob, TopicModel.from_arrays))

    def extractor(self, blob: Blob) -> "Extractor":
        from rtm_core.features.extractor import Extractor

        return self.extractors.get(blob, lambda: _decode(blob, Extractor.from_arrays))


def encode(stem: str, arrays: Arrays) -> Blob:
    """Arrays as a file of the model folder."""
    buffer = io.BytesIO()
    write_arrays(buffer, arrays)
    return Blob.of(f"model/{stem}", "npz", buffer.getvalue())


def _decode(blob: Blob, build: Callable[[Arrays], T]) -> T:
    try:
        return build(read_arrays(io.BytesIO(blob.read())))
    except UNREADABLE as error:
        raise RtmError(f"{blob.name} is not a usable model ({error}). Discover again.") from error
