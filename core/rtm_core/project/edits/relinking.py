"""Finding the images of a project after they have moved."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from operator import eq
from pathlib import Path

from rtm_core.errors import RtmError
from rtm_core.images.finding import find_files, folded
from rtm_core.images.location import FIRST, Location
from rtm_core.images.opening import parts_of
from rtm_core.images.source import open_image
from rtm_core.progress import Progress
from rtm_core.project.pipeline.files import Files
from rtm_core.project.storage.file_watcher import channels_of, conformed, options_for, storable_path
from rtm_core.project.storage.state import ImageEntry


def relocated(files: Files, folder: Path, progress: Progress) -> dict[str, ImageEntry]:
    """New entries for the missing images: files with their content, or else with their name and size."""
    watcher, entries = files.workspace.watcher, files.state.images
    missing = [name for name, entry in entries.items() if watcher.now(entry.file) is None]
    used = {(watcher.path(e.file), e.file.part or FIRST, e.file.grid) for e in entries.values()}
    by_name, by_size = defaultdict(list), defaultdict(list)
    for path in _candidates(folder):
        by_name[folded(path.name)].append(path)
        by_size[path.stat().st_size].append(path)
    found = {}
    for done, name in enumerate(missing):
        progress("Looking for images", done, len(missing))
        entry, old = entries[name], watcher.location(entries[name].file)
        kind = old.part or FIRST, old.grid
        namesakes = _closest(old.path, by_name[folded(old.path.name)])
        free = [path for path in (*namesakes, *by_size[entry.file.size]) if (path, *kind) not in used]
        for path in free:
            stamp = watcher.now(watcher.unseen(replace(old, path=path)), again=True)
            if stamp and stamp.digest == entry.file.digest:
                found[name] = entry.but(file=stamp)
                break
        else:
            if (
                len(namesakes) != 1
                or namesakes[0] not in free
                or not _fits(files, entry, replace(old, path=namesakes[0]))
            ):
                continue
            path = namesakes[0]
            # The old digest stays, so that the image is reported as changed.
            found[name] = entry.but(file=entry.file.but(path=storable_path(path, watcher.folder), size=-1))
        used.add((path, *kind))
    return found


def _candidates(folder: Path) -> list[Path]:
    """The files below a folder, and the images inside Zarr plates."""
    paths = [path for path in find_files(folder).values() if path.exists()]
    for plate in [path for path in paths if path.is_dir()]:
        with suppress(RtmError):
            paths += [part.location.path for part in parts_of(plate) if part.location.path != plate]
    return paths


def _closest(old: Path, candidates: list[Path]) -> list[Path]:
    """Those that share the most folder names, counted from the file, with where the image was."""
    shared = [sum(map(eq, reversed(old.parts), reversed(path.parts))) for path in candidates]
    return [path for path, length in zip(candidates, shared, strict=True) if length == max(shared)]


def _fits(files: Files, entry: ImageEntry, location: Location) -> bool:
    try:
        source = conformed(open_image(location, options_for(files.reading, entry.axes)), files.reading)
    except RtmError:
        return False
    return (source.shape, source.planes, channels_of(source)) == (
        entry.shape,
        entry.planes,
        files.reading.channels,
    )
