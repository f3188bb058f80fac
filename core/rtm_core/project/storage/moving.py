"""Saving a project to another folder, which is also the rescue when its own cannot be written."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rtm_core.atomic import atomic_write, remove_leftovers
from rtm_core.errors import RtmError
from rtm_core.images.formats.sidecars import sidecars
from rtm_core.images.location import Location
from rtm_core.project.storage.difference import Change
from rtm_core.project.storage.file_watcher import relative_path
from rtm_core.project.storage.folders import OWN_IMAGES, UNFINISHED, check_free, is_scratch
from rtm_core.project.storage.state import FileStamp, State
from rtm_core.project.storage.steps import History, Step
from rtm_core.project.storage.store import Store, own

Rebase = Callable[[str], str]
"""From a path relative to the old folder to one relative to the new."""


def move(old: Store, folder: Path) -> Store:
    """A new project in `folder` with the state of `old`, and with copies of the images that it holds.

    A scratch project is then deleted, unless it holds another process's work.
    """
    check_free(folder)
    home, copies = old.whereabouts(), dict[str, Path]()

    def rebase(path: str) -> str:
        source = Path(os.path.normpath(home / path))
        if not source.is_relative_to(home / OWN_IMAGES) or not source.exists():
            return relative_path(source, folder)
        name = source.relative_to(home).as_posix()
        copies[name] = source
        return name

    state = _rebased(old.state, rebase)
    for file in (entry.file for entry in old.state.images.values() if entry.file.path in copies):
        location = Location(home / file.path, others=file.others)
        for path in (*location.files[1:], *sidecars(location.path).values()):
            rebase(os.path.relpath(path, home))
    try:
        _copy(copies, folder)
    except OSError as error:
        raise RtmError(f"Cannot save to {folder}: {error.strerror or error}. Pick another folder.") from error
    store = Store.create(folder, state)
    store.revision = old.revision + 1
    with suppress(OSError):
        (folder / UNFINISHED).unlink()
    if is_scratch(home) and not old.changed_outside() and not folder.is_relative_to(home):
        with suppress(OSError):
            shutil.move(home / "cache", folder)
        shutil.rmtree(home, ignore_errors=True)
    return store


def _copy(copies: dict[str, Path], folder: Path) -> None:
    """Mark the folder as unfinished, and copy files into it. Only what an earlier try wrote is replaced."""
    marker, earlier = own(folder, UNFINISHED), []
    with suppress(FileNotFoundError, ValueError):
        earlier = json.loads(marker.read_bytes())
    for name in copies:
        if name not in earlier and (folder / name).exists():
            raise RtmError(f"{folder / name} exists already. Pick an empty folder.")
    with atomic_write(marker) as temporary:
        temporary.write_text(json.dumps([*earlier, *copies]), "ascii")
    remove_leftovers([marker, *(folder / name for name in copies)])
    for name, source in copies.items():
        if source.is_dir():
            shutil.copytree(source, own(folder, name), dirs_exist_ok=True)
        else:
            with atomic_write(own(folder, name)) as temporary:
                shutil.copy2(source, temporary)


def _rebased(state: State, rebase: Rebase) -> State:
    def stamp(file: FileStamp | None) -> FileStamp | None:
        return file and file.but(path=rebase(file.path))

    history = state.history
    return state.but(
        images={name: e.but(file=stamp(e.file), scores=stamp(e.scores)) for name, e in state.images.items()},
        imported=tuple(map(rebase, state.imported)),
        folders={rebase(path): seen for path, seen in state.folders.items()},
        history=History(done=_steps(history.done, rebase), undone=_steps(history.undone, rebase)),
    )


def _steps(steps: tuple[Step, ...], rebase: Rebase) -> tuple[Step, ...]:
    """The steps as far back as they can still be read."""
    kept: list[Step] = []
    with suppress(RtmError):
        for step in reversed(steps):
            changes, blobs = step.read()
            kept.insert(0, Step.of(step.text, [_change(change, rebase) for change in changes], blobs))
    return tuple(kept)


def _change(change: Change, rebase: Rebase) -> Change:
    """What `_rebased` does to a state, done to a change of it."""

    def entry(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: entry(part, name) for name, part in value.items()}
        return rebase(value) if key == "path" and isinstance(value, str) else value

    match change:
        case ("set", ("images", *keys), value):
            return change._replace(value=entry(value, keys[-1]))
        case ("set", ("imported",), paths) | ("order", ("folders",), paths):
            return change._replace(value=list(map(rebase, paths)))
        case (_, ("folders", path), _):
            return change._replace(path=("folders", rebase(path)))
    return change
