"""The folders that a project's images came from, and the files that have appeared in them since."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from rtm_core.images.finding import find_images, is_zarr
from rtm_core.project.pipeline.files import Files
from rtm_core.project.storage.file_watcher import relative_path
from rtm_core.project.storage.state import State

Listing = Mapping[Path, Iterable[Path]]
"""Image files, by the folder that they were found below."""


def listing(paths: Iterable[str | Path]) -> dict[Path, list[Path]]:
    """The images in each of the paths that is a folder."""
    given = (Path(os.path.abspath(Path(path).expanduser())) for path in paths)  # noqa: PTH100 (as find_images)
    return {path: list(find_images([path]).values()) for path in given if path.is_dir() and not is_zarr(path)}


def unseen(files: Files, others: Iterable[Path]) -> dict[Path, list[Path]]:
    """The images that the project has never met, in its own folders and in the `others`."""
    home, state = files.workspace.folder, files.state
    known = {file.path for entry in state.images.values() for file in (entry.file, entry.scores) if file}
    known.update(state.imported)
    known.update(f"{e.file.path}/../{name}" for e in state.images.values() for name in e.file.others)
    known.update(
        os.path.normpath(f"{folder}/{name}") for folder, seen in state.folders.items() for name in seen
    )
    known = set(map(os.path.normpath, known))
    found: dict[Path, list[Path]] = {}
    for folder, paths in listing([*(home / folder for folder in state.folders), *others]).items():
        root = relative_path(folder, home)
        for path in paths:
            names = {f"{root}/{path.relative_to(folder)}", relative_path(path, home)}
            if known.isdisjoint(names := set(map(os.path.normpath, names))):
                known |= names
                found.setdefault(folder, []).append(path)
    return found


def with_seen(state: State, home: Path, found: Listing) -> State:
    """With these files remembered, whether or not they have joined the project."""
    folders = dict(state.folders)
    for folder, paths in found.items():
        key = relative_path(folder, home)
        names = (path.relative_to(folder).as_posix() for path in paths)
        # A name that is not UTF-8 cannot be written to project.json.
        if key.isprintable():
            folders[key] = tuple(dict.fromkeys((*folders.get(key, ()), *filter(str.isprintable, names))))
    return state if folders == state.folders else state.but(folders=folders)
