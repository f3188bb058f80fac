"""The image files of a project as they are now: present, missing, changed or damaged."""

import hashlib
import os
import stat
from pathlib import Path
from typing import NamedTuple

from rtm_core.errors import RtmError
from rtm_core.images.axes import AmbiguousAxes
from rtm_core.images.finding import is_zarr, printable
from rtm_core.images.source import ImageSource, ReadOptions, open_image
from rtm_core.memory import Memory, one
from rtm_core.numerics import spread
from rtm_core.project.storage.blobs import digest
from rtm_core.project.storage.state import FileStamp, ImageEntry, Reading

HASHED_BYTES = 2**30
"""Reading a larger file just to recognise it would take too long. Its size, time and a sample stand in."""
SAMPLED_BLOCKS, BLOCK_BYTES = 64, 2**14
SAMPLED = "~"
"""Starts the digest of such a file."""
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


def blank_stamp(path: str) -> FileStamp:
    """A stamp that no file matches."""
    return FileStamp(path=path, size=-1, time=0, digest="")


def options_for(reading: Reading, axes: str | None) -> ReadOptions:
    return reading.options.model_copy(update={"axes": axes}) if axes else reading.options


def channels_of(source: ImageSource) -> tuple[str, ...] | None:
    return None if source.is_picture else source.channels


def check_channels(source: ImageSource, reading: Reading) -> None:
    if (found := channels_of(source)) != reading.channels:
        raise RtmError(
            f"{source.path} has {describe_channels(found)}, but the project works on "
            f"{describe_channels(reading.channels)}. Use the same channels, or make a separate project."
            + (" If its last channel is opacity, give --axes YXS." if source.stored.raster.alpha_tag else "")
        )


def with_fourth_channel(source: ImageSource, reading: Reading) -> ImageSource:
    """In a project of channels, a TIFF's last sample is one, however like opacity it looks in this file."""
    stored = source.stored
    if stored.alpha and stored.raster.alpha_tag and len(reading.channels or ()) == len(source.channels) + 1:
        axes = stored.axes.replace("-", "").replace("S", "C")
        return open_image(source.path, options_for(reading, axes))
    return source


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


def _content(path: Path, status: _Status) -> str:
    with path.open("rb") as file:
        if status.size <= HASHED_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
        blocks = []
        for start in spread(status.size, SAMPLED_BLOCKS).tolist():
            file.seek(start)
            blocks.append(file.read(BLOCK_BYTES))
        return SAMPLED + digest(status.size, status.time, *blocks)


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
        self._stamps: dict[str, FileStamp | None] = {}
        self._sources = Memory(OPEN_SOURCES, one)

    def path(self, file: FileStamp) -> Path:
        return Path(os.path.normpath(self.folder / file.path))

    def stamp(self, path: Path) -> FileStamp:
        """The stamp of a file that is about to join the project."""
        unknown = blank_stamp(storable_path(path, self.folder))
        if (stamp := self._look(self._stamps.get(unknown.path) or unknown)) is None:
            raise RtmError(f"{path} cannot be read. Check that it exists and that you may read it.")
        self._stamps[stamp.path] = stamp
        return stamp

    def now(self, recorded: FileStamp, again: bool = False) -> FileStamp | None:
        """The stamp that a file had when last looked at, or has now with `again`. None if it is missing."""
        if recorded.path not in self._stamps:
            stamp = self._stamps[recorded.path] = self._look(recorded)
            self.restamped |= stamp not in (None, recorded)
        # A Zarr folder has too many files to look through at every step.
        elif again and not (self._stamps[recorded.path] and self.path(recorded).is_dir()):
            self._look_again(recorded)
        return self._stamps[recorded.path]

    def rescan(self) -> None:
        """Look again at every file seen so far, and give the damaged ones another chance."""
        for path in list(self._stamps):
            self._look_again(blank_stamp(path))
        if self.damaged:
            self.damaged = {}
            self.version += 1

    def _look_again(self, recorded: FileStamp) -> None:
        known = self._stamps[recorded.path]
        if (stamp := self._look(known or recorded)) != known:
            self._stamps[recorded.path] = stamp
            self.version += 1
            self.restamped = True

    def _look(self, known: FileStamp) -> FileStamp | None:
        path = self.path(known)
        if (status := _status(path)) is None:
            return None
        alike = (status.size, status.time) == (known.size, known.time)
        if alike and status.identity == known.identity:
            return known
        stamp = known.but(size=status.size, time=status.time, identity=status.identity)
        if not (self.by_content and status.is_file):
            return stamp if alike else stamp.but(digest=digest(known.path, status.size, status.time))
        if alike and status.size > HASHED_BYTES and not known.digest.startswith(SAMPLED):
            return stamp  # Format 1 kept no sample to compare with.
        try:
            return stamp.but(digest=_content(path, status))
        except OSError:
            return None

    def content(self, file: FileStamp) -> str:
        """A digest of what is in a file, also if this watcher does not go by that."""
        stamp = self.now(file) if self.by_content else FileWatcher(self.folder).now(blank_stamp(file.path))
        return (stamp or file).digest

    def open(self, file: FileStamp, options: ReadOptions) -> ImageSource:
        if (stamp := self.now(file, again=True)) is None:
            raise RtmError(
                f"{self.path(file)} is missing. If it has moved, relink the project to its folder."
            )
        key = stamp.path, stamp.digest, options.model_dump_json()
        return self._sources.get(key, lambda: open_image(self.path(file), options))

    def source(self, entry: ImageEntry, reading: Reading) -> ImageSource:
        """An image that joined as a picture stays one, whatever its opacity looks like."""
        source = with_fourth_channel(self.open(entry.file, options_for(reading, entry.axes)), reading)
        if source.stored.raster.alpha_tag and reading.channels is None and not source.is_picture:
            source = self.open(entry.file, options_for(reading, source.stored.axes.replace("-", "")))
        check_channels(source, reading)
        return source

    def scores(self, entry: ImageEntry, count: int) -> ImageSource:
        """An image's score maps, as channels. Their number is checked unless `count` is 0."""
        if entry.scores is None:
            raise RtmError(f"{self.path(entry.file)} has no score maps, and the project uses them. Add some.")
        try:
            source = self.open(entry.scores, ReadOptions())
        except AmbiguousAxes as error:
            source = self.open(entry.scores, ReadOptions(axes=error.candidates[0]))
        if (source.shape, source.planes) != (entry.shape, entry.planes) or count not in (
            0,
            len(source.channels),
        ):
            raise RtmError(
                f"{source.path} does not fit {self.path(entry.file).name}. Score maps need the size of their "
                "image, and every file the same number of channels."
            )
        return source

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
