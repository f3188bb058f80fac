"""Arrays on disk that can always be computed again. No failure here stops any work."""

import time
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

import numpy as np

from rtm_core.arrays import Arrays
from rtm_core.atomic import PARTIAL, atomic_write
from rtm_core.errors import RtmError
from rtm_core.project.storage.store import own

T = TypeVar("T")

UNREADABLE = (OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error)
"""What reading a damaged .npz raises. Its checksums catch damage inside an array."""
ABANDONED_SECONDS = 3600
SPARE_EXTRACTORS = 2
"""Settings that were tried and left, whose files are kept in case the user goes back."""


def read_arrays(file: IO[bytes], prefix: str = "") -> Arrays:
    """The arrays of an .npz whose names start with `prefix`. Never unpickles."""
    with zipfile.ZipFile(file) as archive:
        arrays = {}
        for name in archive.namelist():
            if name.startswith(prefix):
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
                    member.read()  # The checksum is tested at the end of the member.
        return arrays


def write_arrays(file: IO[bytes], arrays: Arrays) -> None:
    np.savez(file, **arrays)  # type: ignore[arg-type]


@dataclass(frozen=True)
class DiskCache:
    """The cache folder of a project, or nothing at all if `project` is None."""

    project: Path | None

    def has(self, key: str) -> bool:
        return self.project is not None and (self.project / "cache" / f"{key}.npz").is_file()

    def has_from_elsewhere(self, key: str) -> bool:
        """As `has`, for what another machine just wrote. NFS remembers a miss until the folder is listed."""
        if self.project is None:
            return False
        with suppress(OSError):
            return self.has(key) or any(path.stem == key for path in (self.project / "cache").iterdir())
        return False

    def load(self, key: str, build: Callable[[Arrays], T], prefix: str = "") -> T | None:
        """What `build` makes of the arrays whose names start with `prefix`; None if absent or damaged."""
        if self.project is None or not self.has(key):
            return None
        with suppress(*UNREADABLE), (self.project / "cache" / f"{key}.npz").open("rb") as file:
            return build(read_arrays(file, prefix))
        return None

    def save(self, key: str, arrays: Arrays) -> None:
        if self.project is None or not self.project.is_dir():
            return
        with suppress(OSError, RtmError):
            folder = own(self.project, "cache")
            with (
                atomic_write(folder / f"{key}.npz", durable=False) as temporary,
                temporary.open("wb") as file,
            ):
                write_arrays(file, arrays)

    def prune(self, keep: Collection[str]) -> None:
        """Delete the tiles of extractors long out of use. A tile's key is "<extractor>-<content>"."""
        if self.project is None:
            return
        with suppress(OSError, RtmError):
            for path in own(self.project, "cache").glob(PARTIAL):
                if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                    path.unlink()
            files = defaultdict(list)
            for path in own(self.project, "cache").glob("*-*.npz"):
                files[path.name.partition("-")[0]].append(path)
            unused = sorted(
                files.keys() - set(keep), key=lambda extractor: files[extractor][0].stat().st_mtime
            )
            for extractor in unused[:-SPARE_EXTRACTORS]:
                for path in files[extractor]:
                    path.unlink()
