"""The project folder: reading it, and changing it safely beside other threads and processes."""

import errno
import os
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import reduce
from pathlib import Path

from rtm_core.atomic import PARTIAL, atomic_write, remove_leftovers
from rtm_core.errors import RtmError
from rtm_core.project.storage.blobs import BLOB_FOLDERS, BLOB_NAME, Blob, load
from rtm_core.project.storage.state import State

MANIFEST = "project.json"
LOCK = ".lock"
MARKER_LOCK = ".locked"
"""On a file system without locks, the project is locked while this file exists."""
LOCK_SECONDS = 60
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)
_HEAD = 80
"""Enough bytes of project.json to include `State.saved`."""

Signature = tuple[int, int, bytes]
Edit = Callable[[State], State]
Taken = Callable[[State, State], None]


def own(folder: Path, name: str) -> Path:
    """A file or folder of the project, for writing. Refused if it is a link to somewhere else."""
    path = folder / name
    if Path(os.path.realpath(path)) != folder / name:
        raise RtmError(f"{path} is a link, and a project writes only inside its folder. Remove the link.")
    return path


def files_of(state: State) -> dict[str, Blob]:
    """Every file that a project.json names, those of the history too."""
    return state.blobs() | {step.file.name: step.file for step in state.history.steps}


class Store:
    """The current state, and the folder that mirrors it. `state` can be read from any thread."""

    def __init__(self, folder: Path, state: State) -> None:
        self.folder, self.state = folder, state
        self.revision = 0
        self.failed = False
        self.on_outside_change: Callable[[State], None] = lambda previous: None
        self._saved: State | None = None
        self._signature: Signature | None = None
        self._blobs: dict[str, Blob] = {}
        self._swept = False
        self._identity: os.stat_result | None = None
        self._batch: list[Edit] | None = None
        self.mutex = threading.RLock()

    @classmethod
    def open(cls, folder: Path) -> "Store":
        if not (folder / MANIFEST).is_file():
            raise RtmError(f"{folder} is not a project: it has no {MANIFEST}. Make one with `rtm init`.")
        state, signature = _read(folder / MANIFEST, {})
        store = cls(folder, state)
        store._adopt(state, signature)
        return store

    @classmethod
    def create(cls, folder: Path, state: State) -> "Store":
        """Save a state in a new folder. A file that was damaged in the old one is missing in this one."""
        store = cls(folder, state)
        load(files_of(state).values())
        store._blobs = {name: blob for name, blob in files_of(state).items() if not blob.loaded}
        store.change(lambda state: state)
        return store

    def hold(self) -> None:
        """Keep the labels and the model in memory, so that they can be saved elsewhere if the folder goes."""
        load(self.state.blobs().values())

    def whereabouts(self) -> Path:
        """The folder, under its new name if it or a folder above it has been renamed."""
        if self._identity is not None and self._identity.st_ino:
            for renamed in (self.folder, *self.folder.parents):
                rest = self.folder.relative_to(renamed)
                with suppress(OSError):
                    for folder in (self.folder, *(other / rest for other in renamed.parent.iterdir())):
                        if _is_project(folder, self._identity):
                            return folder
        return self.folder

    @property
    def unsaved(self) -> bool:
        return self.state is not self._saved

    def refresh(self) -> None:
        """Take up what another process has saved, unless this one has work in hand. Never waits."""
        if not self.mutex.acquire(blocking=False):
            return
        try:
            if self._batch is None and not self.unsaved and self.changed_outside():
                previous = self.state
                # If that cannot be read, work goes on in memory, and the next save tells the user.
                with suppress(RtmError):
                    self._adopt(*_read(self.folder / MANIFEST, self._blobs))
                    self.hold()
                    self.revision += 1
                    self.on_outside_change(previous)
        finally:
            self.mutex.release()

    def change(self, edit: Edit, taken: Taken = lambda before, after: None) -> None:
        """Edit the newest state and save the result. If saving fails, the result stays in memory.

        `edit` may run twice; `taken` runs once, with the states before and after, if they differ.
        """
        with self.mutex, ExitStack() as stack:
            self.refresh()
            base = self.state
            edited = edit(base)
            if self._batch is not None:
                self._batch.append(edit)
                self._take(edited, taken)
                return
            if edited is base and not self.unsaved:
                return
            try:
                try:
                    stack.enter_context(self._locked())
                    self.refresh()
                except (OSError, RtmError):
                    self._take(edited, taken)
                    raise
                # If another process saved while we were editing, its state is the one to edit.
                self._take(edited if self.state is base else edit(self.state), taken)
                self._write()
            except OSError as error:
                full = error.errno in (errno.ENOSPC, errno.EDQUOT)
                remedy = "Free some space" if full else "Mend that"
                raise RtmError(
                    f"Cannot save the project in {self.folder}: {error.strerror or error}. "
                    f"{remedy} and save again, or save to another folder."
                ) from error
            finally:
                self.failed = self.unsaved

    @property
    def batching(self) -> bool:
        """Whether a `batch` is open. Ask while holding `mutex`."""
        return self._batch is not None

    @contextmanager
    def batch(self, finish: Callable[[State, State], State]) -> Iterator[None]:
        """Make one change of all those in the block, or none if it raises. Other threads' changes wait.

        `finish` gets the states before and after, and returns the one to save.
        """
        with self.mutex:
            if self._batch is not None:
                yield
                return
            self.refresh()
            base, edits = self.state, list[Edit]()
            self._batch = edits
            try:
                yield
            finally:
                result, self._batch = self.state, None
                self._take(base, lambda before, after: None)

            def all_edits(state: State) -> State:
                return result if state is base else reduce(lambda state, edit: edit(state), edits, state)

            self.change(lambda state: finish(state, all_edits(state)))

    def _take(self, state: State, taken: Taken) -> None:
        if state is not self.state:
            before, self.state = self.state, state
            self.revision += 1
            taken(before, state)

    def _adopt(self, state: State, signature: Signature, blobs: dict[str, Blob] | None = None) -> None:
        self._saved = self.state = state
        self._signature, self._blobs = signature, blobs or files_of(state)
        with suppress(OSError):
            self._identity = self.folder.stat()

    def changed_outside(self) -> bool:
        """Whether another process has saved since this one last read or wrote."""
        try:
            with (self.folder / MANIFEST).open("rb") as file:
                return _signature(file.fileno(), file.read(_HEAD)) != self._signature
        except OSError:
            return False

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, SoftFileLock, Timeout

        if self._signature is not None and not (self.folder / MANIFEST).exists():
            raise FileNotFoundError("the folder was moved or deleted")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            try:
                # filelock's own fallback would take a .lock from another file system for a held one.
                held = FileLock(own(self.folder, LOCK), fallback_to_soft=False).acquire(LOCK_SECONDS)
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                held = SoftFileLock(own(self.folder, MARKER_LOCK)).acquire(LOCK_SECONDS)
        except Timeout as error:
            raise RtmError(
                f"Another program is keeping {self.folder} locked. Close it, then save again. "
                f"If none is running, delete {error.lock_file}."
            ) from error
        with held:
            yield

    def _write(self) -> None:
        if self.changed_outside():
            raise RtmError(
                f"Another program changed {self.folder} in a way that cannot be joined with this work. "
                "Save to another folder to keep both."
            )
        state, blobs = self.state, files_of(self.state)
        for name in blobs.keys() - self._blobs.keys():
            with atomic_write(own(self.folder, name)) as temporary:
                temporary.write_bytes(blobs[name].read())
        text = state.but(saved=secrets.token_hex(8)).model_dump_json(indent=1).encode()
        with atomic_write(own(self.folder, MANIFEST)) as temporary:
            temporary.write_bytes(text)
        with (self.folder / MANIFEST).open("rb") as file:
            signature = _signature(file.fileno(), text)
        retired = self._blobs.keys() - blobs.keys()
        self._adopt(state, signature, blobs)
        self._tidy(retired)

    def _tidy(self, retired: Iterable[str]) -> None:
        """Delete the files that project.json no longer names. One that stays behind harms nothing."""
        for name in retired:
            with suppress(OSError, RtmError):
                own(self.folder, name).unlink()
        if not self._swept:
            self._swept = True
            for name in BLOB_FOLDERS:
                with suppress(OSError, RtmError):
                    self._sweep(own(self.folder, name))
            remove_leftovers([self.folder / MANIFEST])

    def _sweep(self, folder: Path) -> None:
        """Delete what a process that was killed while saving left."""
        for path in folder.iterdir():
            name = f"{folder.name}/{path.name}"
            if name not in self._blobs and (BLOB_NAME.fullmatch(name) or path.match(PARTIAL)):
                path.unlink()


def _is_project(folder: Path, identity: os.stat_result) -> bool:
    with suppress(OSError):
        return os.path.samestat(folder.stat(), identity) and (folder / MANIFEST).is_file()
    return False


def _signature(descriptor: int, text: bytes) -> Signature:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns, text[:_HEAD]


def _read(path: Path, known: dict[str, Blob]) -> tuple[State, Signature]:
    try:
        with path.open("rb") as file:
            text = file.read()
            signature = _signature(file.fileno(), text)
    except OSError as error:
        raise RtmError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    return State.parse(text, path, known), signature
