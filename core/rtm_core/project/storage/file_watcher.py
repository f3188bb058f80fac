"""The image files of a project as they are now: present, missing, changed or damaged."""

import hashlib
import os
import stat
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rtm_core.errors import RtmError
from rtm_core.images.axes import AmbiguousAxes
from rtm_core.images.finding import is_zarr, printable
from rtm_core.images.formats.sidecars import masking_sidecars
from rtm_core.images.location import FIRST, UNSTATED, Location
from rtm_core.images.opening import located
from rtm_core.images.planes import RGB
from rtm_core.images.source import ImageSource, ReadOptions, open_image
from rtm_core.images.units import PixelSize
from rtm_core.images.window import Window
from rtm_core.memory import Memory, one
from rtm_core.numerics import spread
from rtm_core.project.storage.blobs import digest
from rtm_core.project.storage.state import FileStamp, ImageEntry, Reading

HASHED_BYTES = 2**30
"""Reading a larger file just to recognise it would take too long. Its size, time and a sample stand in."""
SAMPLED_BLOCKS, BLOCK_BYTES = 64, 2**14
SAMPLED = "~"
"""Starts the digest of such a file."""
FEW_FILES = 16
OPEN_SOURCES = 4096
"""Sources hold only headers."""


def relative_path(path: Path, folder: Path) -> str:
    """How project.json names a file: relative to the project, unless it is on another drive."""
    path = path.parent.resolve() / path.name
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def storable_path(path: Path, folder: Path) -> str:
    """`relative_path`, for a file that is about to join the project. JSON holds only Unicode."""
    relative = relative_path(path, folder)
    if printable(relative) != relative:
        raise RtmError(f"{printable(path)} has a name that is not UTF-8. Rename it.")
    return relative


def blank_stamp(file: FileStamp) -> FileStamp:
    """A stamp of the same image that no file matches."""
    return file.but(size=-1, time=0, digest="", identity="")


def image_of(file: FileStamp) -> Hashable:
    """Equal for two stamps of one image, whatever state its files were in."""
    return file.path, file.part, file.others, file.grid


def options_for(reading: Reading, axes: str | None, pixel_size: PixelSize | None = None) -> ReadOptions:
    given = {name: value for name, value in (("axes", axes), ("pixel_size", pixel_size)) if value}
    return reading.options.model_copy(update=given) if given else reading.options


def channels_of(source: ImageSource) -> tuple[str, ...] | None:
    return None if source.is_picture else source.channels


def check_channels(source: ImageSource, reading: Reading) -> None:
    if (found := channels_of(source)) != reading.channels:
        remedy = "Use the same channels"
        if shared := [name for name in found or () if name in (reading.channels or ())]:
            remedy = f"Choose those in common with --channels {','.join(shared)}"
        raise RtmError(
            f"{source.path} has {describe_channels(found)}, but the project works on "
            f"{describe_channels(reading.channels)}. {remedy}, or make a separate project."
            + (" If its last channel is opacity, give --axes YXS." if source.stored.raster.alpha_tag else "")
        )


def conformed(source: ImageSource, reading: Reading) -> ImageSource:
    """The image with the project's channels, if it has them in another form.

    Named channels may come in any order. In a project of channels, a TIFF's last sample is one, however like
    opacity it looks in this file.
    """
    stored, wanted = source.stored, reading.channels or RGB
    if (
        stored.raster.alpha
        and stored.raster.alpha_tag
        and len(reading.channels or ()) == len(source.channels) + 1
    ):
        source = _reopened(source, axes=stored.axes.replace("-", "").replace("S", "C"))
    if source.channels != wanted and sorted(source.channels) == sorted(wanted):
        source = _reopened(source, channels=wanted)
    return source


def _reopened(source: ImageSource, **changes: object) -> ImageSource:
    return open_image(source.location, source.options.model_copy(update=changes))


def describe_channels(channels: tuple[str, ...] | None) -> str:
    if channels is None:
        return "a grey or colour picture"
    return f"{len(channels)} channel{'s' * (len(channels) > 1)} ({', '.join(channels)})"


class _Status(NamedTuple):
    size: int
    time: int
    identity: str
    is_file: bool


def _status(path: Path) -> _Status | None:
    """Of a file, or of all the files of a Zarr folder. None if absent."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode) and is_zarr(path):
            parts = [part.stat() for part in path.rglob("*") if part.is_file()]
            time = sum(part.st_mtime_ns for part in parts) % 2**62
            return _Status(sum(part.st_size for part in parts), time, "", is_file=False)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return _Status(status.st_size, status.st_mtime_ns, f"{status.st_ino}-{status.st_ctime_ns}", is_file=True)


def _together(statuses: list[_Status]) -> _Status:
    """Of an image that is spread over files."""
    if len(statuses) == 1:
        return statuses[0]
    sizes, times, identities, are_files = zip(*statuses, strict=True)
    return _Status(sum(sizes), sum(times) % 2**62, digest(identities), all(are_files))


def _content(path: Path, status: _Status) -> str:
    with path.open("rb") as file:
        if status.size <= HASHED_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
        blocks = []
        for start in spread(status.size, SAMPLED_BLOCKS).tolist():
            file.seek(start)
            blocks.append(file.read(BLOCK_BYTES))
        return SAMPLED + digest(status.size, status.time, *blocks)


_shared_contents = Memory(OPEN_SOURCES, one)
"""The digests of files that hold several images, each of which would otherwise read the whole file."""


def _image_content(file: FileStamp, statuses: dict[Path, _Status]) -> str:
    """That of its file, for an image that is a file's first and needs no other."""
    if file.part in (UNSTATED, FIRST) and len(statuses) == 1:
        return _content(*next(iter(statuses.items())))
    contents = [_shared_contents.get(item, partial(_content, *item)) for item in statuses.items()]
    return SAMPLED * contents[0].startswith(SAMPLED) + digest(contents, file.part, file.grid)


class FileWatcher:
    """Looks at each file once, and again when asked to."""

    def __init__(self, folder: Path, by_content: bool = True) -> None:
        self.folder, self.by_content = folder, by_content
        self.version = 0
        """Rises when a file is found to have changed."""
        self.restamped = False
        """Whether any file was found to differ from its record."""
        self.damaged: dict[str, str] = {}
        """Why reading failed, by file digest."""
        self._stamps: dict[Hashable, FileStamp | None] = {}
        self._first_seen: dict[Hashable, FileStamp] = {}
        self._sources = Memory(OPEN_SOURCES, one)

    def path(self, file: FileStamp) -> Path:
        return Path(os.path.normpath(self.folder / file.path))

    def location(self, file: FileStamp) -> Location:
        return Location(self.path(file), file.part, file.others, file.grid)

    def unseen(self, location: Location) -> FileStamp:
        """How the project would name an image, in a stamp that no file matches."""
        for file in location.files[1:]:
            storable_path(file, self.folder)
        path = storable_path(location.path, self.folder)
        place = {"part": location.part, "others": location.others, "grid": location.grid}
        return FileStamp(path=path, size=-1, time=0, digest="").but(**place)

    def stamp(self, image: Path | Location) -> FileStamp:
        """The stamp of an image that is about to join the project. A path stands for its first image."""
        unknown = self.unseen(image if isinstance(image, Location) else located(image))
        key = image_of(unknown)
        if (stamp := self._look(self._stamps.get(key) or unknown)) is None:
            raise RtmError(
                f"{self.lacking(unknown)} cannot be read. Check that it exists and that you may read it."
            )
        self._first_seen[key] = self._stamps[key] = stamp
        return stamp

    def lacking(self, file: FileStamp) -> Path:
        """The file to name when an image is missing."""
        return next((path for path in self.location(file).files if not path.exists()), self.path(file))

    def now(self, recorded: FileStamp, again: bool = False) -> FileStamp | None:
        """The stamp that a file had when last looked at, or has now with `again`. None if it is missing."""
        key = image_of(recorded)
        if key not in self._stamps:
            self._first_seen[key] = recorded
            stamp = self._stamps[key] = self._look(recorded)
            self.restamped |= stamp not in (None, recorded)
        elif again and not (self._stamps[key] and self._has_many_files(recorded)):
            self._look_again(recorded)
        return self._stamps[key]

    def _has_many_files(self, file: FileStamp) -> bool:
        """A Zarr folder or a long series has too many to look through at every step."""
        return len(file.others) >= FEW_FILES or self.path(file).is_dir()

    def rescan(self) -> None:
        """Look again at every file seen so far, and give the damaged ones another chance."""
        for key in list(self._stamps):
            self._look_again(blank_stamp(self._first_seen[key]))
        if self.damaged:
            self.damaged = {}
            self.version += 1

    def _look_again(self, recorded: FileStamp) -> None:
        known = self._stamps[image_of(recorded)]
        if (stamp := self._look(known or recorded)) != known:
            self._stamps[image_of(recorded)] = stamp
            self.version += 1
            self.restamped = True

    def _look(self, known: FileStamp) -> FileStamp | None:
        paths = self.location(known).files
        statuses = {path: own for path in (*paths, *masking_sidecars(paths[0])) if (own := _status(path))}
        if not statuses.keys() >= set(paths):
            return None
        status = _together(list(statuses.values()))
        alike = (status.size, status.time) == (known.size, known.time)
        if alike and status.identity == known.identity:
            return known
        stamp = known.but(size=status.size, time=status.time, identity=status.identity)
        if not (self.by_content and status.is_file):
            which = () if known.part in (UNSTATED, FIRST) and not known.others else (image_of(known),)
            return stamp if alike else stamp.but(digest=digest(known.path, status.size, status.time, *which))
        if alike and statuses[paths[0]].size > HASHED_BYTES and not known.digest.startswith(SAMPLED):
            return stamp  # Format 1 kept no sample to compare with.
        try:
            return stamp.but(digest=_image_content(known, statuses))
        except OSError:
            return None

    def content(self, file: FileStamp) -> str:
        """A digest of what is in a file, also if this watcher does not go by that."""
        stamp = self.now(file) if self.by_content else FileWatcher(self.folder).now(blank_stamp(file))
        return (stamp or file).digest

    def open(self, file: FileStamp, options: ReadOptions) -> ImageSource:
        if (stamp := self.now(file, again=True)) is None:
            raise RtmError(
                f"{self.lacking(file)} is missing. If it has moved, relink the project to its folder."
            )
        key = image_of(stamp), stamp.digest, options.model_dump_json()
        return self._sources.get(key, lambda: open_image(self.location(file), options))

    def source(self, entry: ImageEntry, reading: Reading) -> ImageSource:
        """An image that joined as a picture stays one, whatever its opacity looks like."""
        source = self.open(entry.file, options_for(reading, entry.axes, entry.pixel_size))
        if channels_of(source) != reading.channels:
            source = self._sources.get((source, reading.channels), partial(conformed, source, reading))
        if source.stored.raster.alpha_tag and reading.channels is None and not source.is_picture:
            axes = source.stored.axes.replace("-", "")
            source = self.open(entry.file, options_for(reading, axes, entry.pixel_size))
        check_channels(source, reading)
        return source

    def scores(self, entry: ImageEntry, count: int) -> ImageSource:
        """An image's score maps, as channels. Their number is checked unless `count` is 0."""
        if entry.scores is None:
            raise RtmError(f"{self.path(entry.file)} has no score maps, and the project uses them. Add some.")
        for source in self._as_maps(entry.scores):
            if (source.shape, source.planes) == (entry.shape, entry.planes) and count in (
                0,
                len(source.channels),
            ):
                return source
        raise RtmError(
            f"{self.path(entry.scores)} does not fit {self.path(entry.file).name}. Score maps need the size "
            "of their image, and every file the same number of channels."
        )

    def _as_maps(self, file: FileStamp) -> Iterator[ImageSource]:
        """The ways to read a file of score maps. Programs save them as channels, planes, or opacity too."""
        try:
            usual = self.open(file, ReadOptions())
        except AmbiguousAxes as error:
            usual = self.open(file, ReadOptions(axes=error.candidates[0]))
        axes = usual.stored.axes.replace("-", "")
        forms = [usual]
        if "S" in axes and "C" not in axes and usual.stored.alpha:
            # Opacity that is full everywhere is no map, unless the other files need it to be.
            opaque = usual.stored.read(0, Window(0, 0, 0, 0).padded(2048, usual.shape))[..., -1].min() >= 255
            forms.insert(int(opaque), self.open(file, ReadOptions(axes=axes.replace("S", "C"))))
        yield from forms
        for axis in usual.plane_axes if len(usual.channels) == 1 else ():
            with suppress(RtmError):
                yield self.open(file, ReadOptions(axes=axes.replace(axis, "C", 1)))

    def current(self, entry: ImageEntry, reading: Reading) -> ImageEntry | None:
        """An entry brought up to date, or None if its file is missing. Opens only a file that changed."""
        stamp = self.now(entry.file)
        if stamp is None:
            return None
        if stamp is entry.file or stamp == entry.file:
            return entry
        if stamp.digest == entry.file.digest:
            return entry.but(file=stamp)
        source = self.source(entry, reading)
        return entry.but(file=stamp, shape=source.shape, planes=source.planes)
