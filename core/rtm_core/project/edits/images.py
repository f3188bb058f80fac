"""Which images a project has: adding and removing them, and choosing their channels."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median_high
from typing import Any

from rtm_core.errors import RtmError
from rtm_core.images.axes import AmbiguousAxes
from rtm_core.images.finding import folded, safe_name, stem
from rtm_core.images.listing import Listing, list_images
from rtm_core.images.location import UNSTATED, Location
from rtm_core.images.source import ImageSource, choose_ranges, open_image
from rtm_core.images.units import PixelSize
from rtm_core.images.working_scale import micrometres_of
from rtm_core.numerics import spread_over
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress, silent
from rtm_core.project.edits.imports import score_files
from rtm_core.project.pipeline.files import Files
from rtm_core.project.storage.file_watcher import (
    channels_of,
    check_channels,
    conformed,
    image_of,
    options_for,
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
    sizes: dict[str, PixelSize] = field(default_factory=dict)
    """The pixel size that was given, for the images that the project has already."""

    def added_to(self, state: State) -> State:
        for name, size in self.sizes.items():
            state = with_entries(
                state, {name: state.images[name].but(pixel_size=size)} if name in state.images else {}
            )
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


def found_in(
    paths: Paths,
    join: str | None,
    usual_join: str | None,
    taken: Collection[str] = (),
    progress: Progress = silent,
) -> Listing:
    """`list_images` for callers that need at least one. A `join` has to fit, and `usual_join` need not."""
    given = [paths] if isinstance(paths, str | Path) else list(paths)
    found = list_images(given, usual_join if join is None else join, taken, progress)
    where = ", ".join(map(str, given[:3])) or "the empty list"
    if not found.images and not found.problems:
        remedy = "Give image files, or their folder."
        raise RtmError(" ".join([f"There are no images in {where}.", remedy, *found.notes]))
    if join and not found.problems and not any(location.grid for location in found.images.values()):
        example = next(iter(found.images.values())).path.name
        raise RtmError(
            f"The pattern {join!r} fits no file in {where}, such as {example}. Check it against the names."
        )
    return found


def as_size(size: PixelSize | str | None) -> PixelSize | None:
    """None for "file", which stands for the files' own."""
    if isinstance(size, str):
        return None if size.strip().lower() == "file" else PixelSize.parse(size)
    return size


def examine(
    files: Files,
    paths: Paths,
    axes: str | None,
    progress: Progress,
    only: Collection[Path] | None = None,
    join: str | None = None,
    pixel_size: PixelSize | str | None = None,
) -> Arrivals:
    """Read the headers of the images that are new to the project. Fails if none of them can be used."""
    state, watcher, size = files.state, files.workspace.watcher, as_size(pixel_size)
    known = {image_of(entry.file): name for name, entry in state.images.items()}
    whole = {entry.file.path: name for name, entry in state.images.items() if entry.file.part == UNSTATED}
    found = found_in(paths, join, state.reading.join, state.images, progress)
    problems = {path: why for path, why in found.problems.items() if only is None or path in only}
    new, sizes = {}, {}
    for name, location in found.images.items():
        if only is not None and not any(
            path in only for file in location.files for path in (file, *file.parents)
        ):
            continue
        try:
            file = watcher.unseen(location)
        except RtmError as error:
            problems[location.path] = str(error)
            continue
        # An image from before parts were recorded stands for all of its file, or of its Zarr folder.
        older = (whole.get(path) for path in (file.path, file.path.rpartition("/")[0]) if not file.grid)
        if (present := known.get(image_of(file)) or next(filter(None, older), None)) is None:
            new[name] = location
        elif size:
            sizes[present] = size
    arrivals = _examined(files, new, axes or state.reading.axes, progress, size, problems)
    reading = arrivals.reading.but(join=arrivals.reading.join or join or None)
    return replace(arrivals, reading=reading, notes=tuple(found.notes), sizes=sizes)


def _examined(
    files: Files,
    new: Mapping[str, Location],
    axes: str | None,
    progress: Progress,
    size: PixelSize | None = None,
    problems: Mapping[Path, str] | None = None,
) -> Arrivals:
    state, watcher = files.state, files.workspace.watcher
    skipped, sharing = dict(problems or {}), Counter(location.path for location in new.values())

    def look(location: Location) -> tuple[ImageEntry, ImageSource] | RtmError:
        try:
            file, source = watcher.stamp(location), open_image(location, options_for(state.reading, axes))
        except AmbiguousAxes:
            raise
        except RtmError as error:
            return error
        return ImageEntry(
            file=file, shape=source.shape, planes=source.planes, axes=axes, pixel_size=size
        ), source

    def skip(name: str, error: RtmError) -> None:
        path = new[name].path
        if sharing[path] > 1:
            skipped[path / name.rpartition("/")[2]] = f"{name}: {error}"
        else:
            skipped[path] = str(error)

    opened = {}
    for name, seen in zip(
        new, list(map_in_order(look, list(new.values()), progress, "Reading images")), strict=True
    ):
        if isinstance(seen, RtmError):
            skip(name, seen)
        else:
            opened[name] = seen
    reading = state.reading
    if opened and not (state.images or state.model):
        reading = reading.but(channels=_commonest([channels_of(source) for _, source in opened.values()]))
    for name, (entry, source) in list(opened.items()):
        try:
            opened[name] = entry, conformed(source, reading)
            check_channels(opened[name][1], reading)
        except RtmError as error:
            skip(name, error)
            del opened[name]
    if skipped and not opened and not state.images:
        others = f" The other {len(skipped) - 1} cannot be used either." * (len(skipped) > 1)
        raise RtmError(next(iter(skipped.values())) + others)
    reading = _with_ranges(files, reading, [source for _, source in opened.values()], progress)
    return Arrivals(
        {name: entry for name, (entry, _) in opened.items()}, reading.but(axes=reading.axes or axes), skipped
    )


def _commonest(channels: list[tuple[str, ...] | None]) -> tuple[str, ...] | None:
    """The channels that most images have in any order, in the order that most of those have."""
    orders, sets = Counter(channels), Counter(frozenset(own or ()) for own in channels)
    return max(orders, key=lambda own: (sets[frozenset(own or ())], orders[own]))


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
    size: PixelSize | None = None,
    **options: Any,
) -> Arrivals:
    """Write an array into the project's own images folder, and examine it there."""
    from rtm_core.images.writing import save_array

    folder = own(files.workspace.folder, OWN_IMAGES)
    base = safe_name(name.replace("/", "_")).strip(". ")[:60] or "image"
    taken = {folded(name) for name in files.state.images} | {folded(path.stem) for path in folder.glob("*")}
    numbered = (base if number == 1 else f"{base} ({number})" for number in range(1, len(taken) + 2))
    unique = next(name for name in numbered if folded(name) not in taken)
    path = folder / f"{unique}.tif"
    if size:
        options |= {"pixel_size": (size.height, size.width), "unit": size.unit}
    save_array(path, data, axes, progress=progress, **options)
    try:
        arrivals = _examined(files, {unique: Location(path)}, None, silent, size)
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
    by_image = ("images", "labels", "shown", "excluded", "categories", "corrections")
    parts = {part: getattr(state, part) for part in by_image}
    kept = {
        part: {name: v for name, v in values.items() if name not in names} for part, values in parts.items()
    }
    return state.but(**kept).with_complete(dict.fromkeys(names, False)).with_done(dict.fromkeys(names, ()))


def with_entries(state: State, entries: Mapping[str, ImageEntry]) -> State:
    changes = {name: entry for name, entry in entries.items() if state.images.get(name, entry) != entry}
    return state.but(images=state.images | changes) if changes else state


def with_pixel_size(files: Files, size: PixelSize | None, names: Iterable[str] | None) -> State:
    """The project's own model has learned from these very pixels, so its pixel size is corrected too."""
    chosen = files.state.images if names is None else names
    state = with_entries(files.state, {name: files.recorded(name).but(pixel_size=size) for name in chosen})
    if (model := state.model) is None or model.adopted or state is files.state:
        return state
    after, usual = Files.of(state, files.workspace), files.usual_factor
    taught = [name for name in state.labels or state.images if not files.problem(name)]
    sizes = [
        (micrometres_of(after.source(name)) or 0) * usual / files.factor(name)
        for name in spread_over(taught, 99)
    ]
    scale = (
        model.scale.model_copy(update={"micrometres": median_high(sizes) or None}) if sizes else model.scale
    )
    return state.but(model=model.but(scale=scale))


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
    files: Files,
    paths: Paths,
    axes: str | None,
    scores: str | Path | None,
    join: str | None = None,
    pixel_size: PixelSize | str | None = None,
) -> tuple[State, dict[str, str], list[str]]:
    """A model's state with these images to predict, why any cannot be opened, and what was left out."""
    state, watcher = files.state, files.workspace.watcher
    size, listing = as_size(pixel_size), found_in(paths, join, state.reading.join)
    found = listing.images
    reading, axes = state.reading, axes or state.reading.axes
    if reading.score_maps and scores is None:
        raise RtmError(
            "The model was trained with score maps. Give the folder of these images' with --scores."
        )
    maps = score_files(Path(scores), found) if scores and reading.score_maps else {}
    entries, unreadable = {}, {}
    for path, reason in listing.problems.items():
        taken = stem(path.name) in found or stem(path.name) in unreadable
        unreadable[str(path) if taken else safe_name(stem(path.name))] = reason
    for name, location in found.items():
        try:
            file = watcher.stamp(location)
            source = conformed(watcher.open(file, options_for(reading, axes, size)), reading)
            check_channels(source, reading)
            own_maps = watcher.stamp(maps[name]) if maps else None
        except RtmError as error:
            unreadable[name] = str(error)
            continue
        entries[name] = ImageEntry(
            file=file, shape=source.shape, planes=source.planes, axes=axes, scores=own_maps, pixel_size=size
        )
    return state.but(images=entries), unreadable, listing.notes
