"""Finding the images of a project after they have moved."""

from collections import defaultdict
from operator import eq
from pathlib import Path

from rtm_core.errors import RtmError
from rtm_core.images.finding import find_files, folded
from rtm_core.images.source import open_image
from rtm_core.progress import Progress
from rtm_core.project.pipeline.files import Files
from rtm_core.project.storage.file_watcher import channels_of, options_for
from rtm_core.project.storage.state import ImageEntry


def relocated(files: Files, folder: Path, progress: Progress) -> dict[str, ImageEntry]:
    """New entries for the missing images: files with their content, or else with their name and size."""
    watcher, entries = files.workspace.watcher, files.state.images
    missing = [name for name, entry in entries.items() if watcher.now(entry.file) is None]
    in_use = {watcher.path(entry.file) for entry in entries.values()}
    by_name, by_size = defaultdict(list), defaultdict(list)
    for path in find_files(folder).values():
        if path.exists() and path not in in_use:
            by_name[folded(path.name)].append(path)
            by_size[path.stat().st_size].append(path)
    found = {}
    for done, name in enumerate(missing):
        progress("Looking for images", done, len(missing))
        entry = entries[name]
        namesakes = _closest(watcher.path(entry.file), by_name[folded(Path(entry.file.path).name)])
        for path in (*namesakes, *by_size[entry.file.size]):
            if path not in in_use and (stamp := watcher.stamp(path)).digest == entry.file.digest:
                found[name] = entry.but(file=stamp)
                break
        else:
            if len(namesakes) != 1 or namesakes[0] in in_use or not _fits(files, entry, namesakes[0]):
                continue
            path = namesakes[0]
            # The old digest stays, so that the image is reported as changed.
            found[name] = entry.but(file=entry.file.but(path=watcher.stamp(path).path, size=-1))
        in_use.add(path)
    return found


def _closest(old: Path, candidates: list[Path]) -> list[Path]:
    """Those that share the most folder names, counted from the file, with where the image was."""
    shared = [sum(map(eq, reversed(old.parts), reversed(path.parts))) for path in candidates]
    return [path for path, length in zip(candidates, shared, strict=True) if length == max(shared)]


def _fits(files: Files, entry: ImageEntry, path: Path) -> bool:
    try:
        source = open_image(path, options_for(files.reading, entry.axes))
    except RtmError:
        return False
    return (source.shape, source.planes, channels_of(source)) == (
        entry.shape,
        entry.planes,
        files.reading.channels,
    )
