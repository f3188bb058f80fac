"""Which images a project has: adding and removing them, and choosing their channels."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rtm_core.errors import RtmError
from rtm_core.images.axes import AmbiguousAxes
from rtm_core.images.finding import LeftOut, find_images, folded, safe_name
from rtm_core.images.source import ImageSource, choose_ranges, open_image
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress, silent
from rtm_core.project.edits.imports import score_files
from rtm_core.project.pipeline.files import Files
from rtm_core.project.storage.file_watcher import (
    channels_of,
    check_channels,
    options_for,
    relative_path,
    with_fourth_channel,
)
from rtm_core.project.storage.folders import OWN_IMAGES
from rtm_core.project.storage.state import ImageEntry, Reading, State
from rtm_core.project.storage.store import own

Paths = Iterable[str | Path] | str | Path
"""Image files, folders of them, or one of either."""


@dataclass(frozen=True)
class Added:
    added: tuple[str, ...]
    """The names of the new images. Files that the project had already are not among them."""
    skipped: dict[Path, str] = field(default_factory=dict)
    """Why each of the other images was left out."""
    notes: tuple[str, ...] = ()
    """Which files in the folders were not taken for images, and why."""


@dataclass(frozen=True)
class Arrivals:
    """Images that were examined and can join a project."""

    entries: dict[str, ImageEntry]
    reading: Reading
    skipped: dict[Path, str]
    notes: tuple[str, ...] = ()

    def added_to(self, state: State) -> State:
        if not self.entries:
            return state
        if any(state.images.get(name, entry) != entry for name, entry in self.entries.items()):
            raise RtmError("Another program has just added images with the same names. Add these again.")
        # A model that was learned while these were examined keeps its ranges too.
        reading = self.reading.with_ranges(state.reading.options.ranges) if state.model else self.reading
        return state.but(images=state.images | self.entries).with_reading(reading)

    @property
    def result(self) -> Added:
        return Added(tuple(self.entries), self.skipped, self.notes)


def found_in(paths: Paths, taken: Collection[str] = ()) -> tuple[dict[str, Path], list[str]]:
    """`find_images` for callers that need at least one, with notes on what it left out."""
    given, left_out = [paths] if isinstance(paths, str | Path) else list(paths), LeftOut()
    if found := find_images(given, taken, left_out):
        return found, left_out.notes
    where = ", ".join(map(str, given[:3])) or "the empty list"
    remedy = "Give PNG, JPEG, TIFF or Zarr files, or their folder."
    raise RtmError(" ".join([f"There are no images in {where}.", remedy, *left_out.notes]))


def examine(
    files: Files, paths: Paths, axes: str | None, progress: Progress, only: Collection[Path] | None = None
) -> Arrivals:
    """Read the headers of the files that are new to the project. Fails if none of them can be used."""
    state, watcher = files.state, files.workspace.watcher
    known = {entry.file.path for entry in state.images.values()}
    found, notes = found_in(paths, state.images)
    found = {name: path for name, path in found.items() if only is None or path in only}
    new = {name: path for name, path in found.items() if relative_path(path, watcher.folder) not in known}
    return replace(_examined(files, new, axes or state.reading.axes, progress), notes=tuple(notes))


def _examined(files: Files, new: Mapping[str, Path], axes: str | None, progress: Progress) -> Arrivals:
    state, watcher = files.state, files.workspace.watcher

    def look(path: Path) -> tuple[ImageEntry, ImageSource] | RtmError:
        try:
            file, source = watcher.stamp(path), open_image(path, options_for(state.reading, axes))
            return ImageEntry(file=file, shape=source.shape, planes=source.planes, axes=axes), source
        except AmbiguousAxes:
            raise
        except RtmError as error:
            return error

    looks = dict(
        zip(new, list(map_in_order(look, list(new.values()), progress, "Reading images")), strict=True)
    )
    skipped = {new[name]: str(seen) for name, seen in looks.items() if isinstance(seen, RtmError)}
    opened = {name: seen for name, seen in looks.items() if not isinstance(seen, RtmError)}
    reading = state.reading
    if opened and not (state.images or state.model):
        reading = reading.but(
            channels=Counter(channels_of(s) for _, s in opened.values()).most_common(1)[0][0]
        )
    for name, (entry, source) in list(opened.items()):
        try:
            opened[name] = entry, with_fourth_channel(source, reading)
            check_channels(opened[name][1], reading)
        except RtmError as error:
            skipped[new[name]] = str(error)
            del opened[name]
    if skipped and not opened and not state.images:
        others = f" The other {len(skipped) - 1} cannot be used either." * (len(skipped) > 1)
        raise RtmError(next(iter(skipped.values())) + others)
    reading = _with_ranges(files, reading, [source for _, source in opened.values()], progress)
    return Arrivals(
        {name: entry for name, (entry, _) in opened.items()}, reading.but(axes=reading.axes or axes), skipped
    )


def _with_ranges(files: Files, reading: Reading, sources: list[ImageSource], progress: Progress) -> Reading:
    """Intensity ranges are chosen anew whenever the collection doubles, until there is a model."""
    state, known = files.state, reading.options.ranges
    if state.model:
        return reading
    total = len(state.images) + len(sources)
    if total >= 2 * reading.seen:
        if known:
            sources = [files.source(name) for name in state.images if not files.problem(name)] + sources
        known, reading = {}, reading.but(seen=total)
    return reading.with_ranges(choose_ranges(sources, known, progress))


def stored(
    files: Files,
    name: str,
    data: Any,
    axes: str,
    scale: Sequence[float] = (),
    translate: Sequence[float] = (),
    progress: Progress = silent,
    **options: Any,
) -> Arrivals:
    """Write an array into the project's own images folder, and examine it there."""
    from rtm_core.images.writing import save_array

    folder = own(files.workspace.folder, OWN_IMAGES)
    stem = safe_name(name.replace("/", "_")).strip(". ")[:60] or "image"
    taken = {folded(name) for name in files.state.images} | {folded(path.stem) for path in folder.glob("*")}
    numbered = (stem if number == 1 else f"{stem} ({number})" for number in range(1, len(taken) + 2))
    unique = next(name for name in numbered if folded(name) not in taken)
    path = folder / f"{unique}.tif"
    save_array(path, data, axes, progress=progress, **options)
    try:
        arrivals = _examined(files, {unique: path}, None, silent)
        if arrivals.skipped:
            raise RtmError(arrivals.skipped[path])
    except RtmError:
        path.unlink()
        raise
    given = {"scale": scale, "translate": translate}
    placement = {key: tuple(map(float, values)) for key, values in given.items() if len(values)}
    return Arrivals({unique: arrivals.entries[unique].but(placement=placement)}, arrivals.reading, {})


def without(files: Files, names: Collection[str]) -> State:
    for name in names:
        files.recorded(name)
    state = files.state
    parts = {part: getattr(state, part) for part in ("images", "labels", "shown", "excluded", "categories")}
    kept = {
        part: {name: v for name, v in values.items() if name not in names} for part, values in parts.items()
    }
    return state.but(**kept).with_complete(dict.fromkeys(names, False)).with_done(dict.fromkeys(names, ()))


def with_entries(state: State, entries: Mapping[str, ImageEntry]) -> State:
    changes = {name: entry for name, entry in entries.items() if state.images.get(name, entry) != entry}
    return state.but(images=state.images | changes) if changes else state


def up_to_date(files: Files, edited_too: bool) -> State:
    """With the files' present sizes and times, so that none is read again just to be recognised."""
    state = files.state
    entries = {name: files.entry(name) for name in state.images if not files.problem(name)}
    same = {
        name: entry for name, entry in entries.items() if entry.file.digest == state.images[name].file.digest
    }
    return with_entries(state, entries if edited_too else same)


def with_channels(files: Files, names: Sequence[str] | None) -> Reading:
    options = files.reading.options.model_copy(update={"channels": tuple(dict.fromkeys(names or ())) or None})
    reading, watcher = files.reading.but(options=options), files.workspace.watcher
    for entry in files.state.images.values():
        if watcher.now(entry.file):
            return reading.but(
                channels=channels_of(watcher.open(entry.file, options_for(reading, entry.axes)))
            )
    return reading


def with_other_images(
    files: Files, paths: Paths, axes: str | None, scores: str | Path | None
) -> tuple[State, dict[str, str], list[str]]:
    """A model's state with these images to predict, why any cannot be opened, and what was left out."""
    state, watcher = files.state, files.workspace.watcher
    found, notes = found_in(paths)
    reading, axes = state.reading, axes or state.reading.axes
    if reading.score_maps and scores is None:
        raise RtmError(
            "The model was trained with score maps. Give the folder of these images' with --scores."
        )
    maps = score_files(Path(scores), found) if scores and reading.score_maps else {}
    entries, unreadable = {}, {}
    for name, path in found.items():
        try:
            file = watcher.stamp(path)
            source = with_fourth_channel(watcher.open(file, options_for(reading, axes)), reading)
            check_channels(source, reading)
            own_maps = watcher.stamp(maps[name]) if maps else None
        except RtmError as error:
            unreadable[name] = str(error)
            continue
        entries[name] = ImageEntry(
            file=file, shape=source.shape, planes=source.planes, axes=axes, scores=own_maps
        )
    return state.but(images=entries), unreadable, notes
