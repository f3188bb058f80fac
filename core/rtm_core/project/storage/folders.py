"""Where a project may be, and the projects of work begun without a folder."""

import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from rtm_core.errors import RtmError
from rtm_core.project.storage.state import State
from rtm_core.project.storage.store import MANIFEST, Store

OWN_IMAGES = "images"
EMPTY_SCRATCH_DAYS = 7
UNFINISHED = ".unfinished"
"""Marks a folder whose files are those of a `save_as` that has not ended."""
_RESERVED = ("labels", "model", "cache")


def resolved(folder: str | Path) -> Path:
    path = Path(folder).expanduser().resolve()
    return path.parent if path.name == MANIFEST else path


def check_free(folder: Path) -> None:
    """Refuse a folder in which a new project would mix with files that are not its own."""
    if (folder / MANIFEST).exists():
        raise RtmError(f"{folder} is a project already. Open it or add images to it, or pick another folder.")
    if folder.exists() and not folder.is_dir():
        raise RtmError(f"{folder} is a file. A project needs a folder; pick another name.")
    for name in () if (folder / UNFINISHED).is_file() else _RESERVED:
        if any((folder / name).glob("[!.]*")):
            raise RtmError(f"{folder} has a {name} folder, a name that a project needs. Pick another folder.")


def scratch_root() -> Path:
    import platformdirs

    return Path(platformdirs.user_data_dir("rtm-napari", appauthor=False)).resolve() / "unsaved"


def is_scratch(folder: Path) -> bool:
    return folder.parent == scratch_root()


def has_work(state: State) -> bool:
    return bool(state.labels or state.legend.classes or state.categories or state.excluded or state.model)


def new_scratch() -> Path:
    """A new folder for unsaved work. Old ones that hold none are cleared away."""
    for folder, state in _scratches():
        if (
            not has_work(state)
            and time.time() - (folder / MANIFEST).stat().st_mtime > EMPTY_SCRATCH_DAYS * 86400
        ):
            shutil.rmtree(folder, ignore_errors=True)
    try:
        scratch_root().mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H-%M_"), dir=scratch_root()))
    except OSError as error:
        raise RtmError(
            f"Cannot write to {scratch_root()}: {error.strerror}. Make a project elsewhere."
        ) from error


def recoverable() -> list[Path]:
    """The scratch projects that hold work, newest first."""
    folders = [folder for folder, state in _scratches() if has_work(state)]
    return sorted(folders, key=lambda folder: (folder / MANIFEST).stat().st_mtime_ns, reverse=True)


def _scratches() -> list[tuple[Path, State]]:
    found = []
    for path in scratch_root().glob(f"*/{MANIFEST}"):
        with suppress(RtmError):
            found.append((path.parent, Store.open(path.parent).state))
    return found
