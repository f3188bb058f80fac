"""The project folder: reading it, and changing it safely beside other threads and processes."""

import os
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rtm_core.atomic import PARTIAL, atomic_write, remove_leftovers
from rtm_core.errors import RtmError
from rtm_core.project.storage.blobs import BLOB_FOLDERS, BLOB_NAME, Blob
from rtm_core.project.storage.state import State

MANIFEST = "project.json"
LOCK = ".lock"
LOCK_SECONDS = 60
_HEAD = 80
"""Enough bytes of project.json to include `State.saved`."""

Signature = tuple[int, int, bytes]
Taken = Callable[[State, State], None]


def own(folder: Path, name: str) -> Path:
    """A file or folder of the project, for writing. Refused if it is a link to somewhere else."""
    path = folder / name
    if Path(os.path.realpath(path)) != folder / name:
        raise RtmError(f"{path} is a link, and a project writes only inside its folder. Remove the link.")
    return path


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
        self.mutex = threading.RLock()

    @classmethod
    def open(cls, folder: Path) -> "Store":
        if not (folder / MANIFEST).is_file():
            raise RtmError(f"{folder} is not a project: it has no {MANIFEST}. Make one with `rtm init`.")
        state, signature = _read(folder / MANIFEST)
        store = cls(folder, state)
        store._adopt(state, signature)
        return store

    @property
    def unsaved(self) -> bool:
        return self.state is not self._saved

    def refresh(self) -> None:
        """Take up what another process has saved, unless this one has work in hand. Never waits."""
        if not self.mutex.acquire(blocking=False):
            return
        try:
            if not self.unsaved and self._changed_outside():
                previous = self.state
                # If that cannot be read, work goes on in memory, and the next save tells the user.
                with suppress(RtmError):
                    self._adopt(*_read(self.folder / MANIFEST))
                    self.revision += 1
                    self.on_outside_change(previous)
        finally:
            self.mutex.release()

    def change(self, edit: Callable[[State], State], taken: Taken = lambda before, after: None) -> None:
        """Edit the newest state and save the result. If saving fails, the result stays in memory.

        `edit` may run twice; `taken` runs once, with the states before and after, if they differ.
        """
        with self.mutex, ExitStack() as stack:
            self.refresh()
            base = self.state
            edited = edit(base)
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
                raise RtmError(
                    f"Cannot save the project in {self.folder}: {error.strerror or error}. Free some space "
                    "or allow writing there, then save again, or save to another folder."
                ) from error
            finally:
                self.failed = self.unsaved

    def _take(self, state: State, taken: Taken) -> None:
        if state is not self.state:
            before, self.state = self.state, state
            self.revision += 1
            taken(before, state)

    def _adopt(self, state: State, signature: Signature) -> None:
        self._saved = self.state = state
        self._signature, self._blobs = signature, state.blobs()

    def _changed_outside(self) -> bool:
        try:
            with (self.folder / MANIFEST).open("rb") as file:
                return _signature(file.fileno(), file.read(_HEAD)) != self._signature
        except OSError:
            return False

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        if self._signature is not None and not (self.folder / MANIFEST).exists():
            raise FileNotFoundError("the folder was moved or deleted")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(own(self.folder, LOCK)).acquire(LOCK_SECONDS)
        except Timeout as error:
            raise RtmError(
                f"Another program is keeping {self.folder} locked. Close it, then save again."
            ) from error
        with held:
            yield

    def _write(self) -> None:
        if self._changed_outside():
            raise RtmError(
                f"Another program changed {self.folder} in a way that cannot be joined with this work. "
                "Save to another folder to keep both."
            )
        state, blobs = self.state, self.state.blobs()
        for name in blobs.keys() - self._blobs.keys():
            with atomic_write(own(self.folder, name)) as temporary:
                temporary.write_bytes(blobs[name].read())
        text = state.but(saved=secrets.token_hex(8)).model_dump_json(indent=1).encode()
        with atomic_write(own(self.folder, MANIFEST)) as temporary:
            temporary.write_bytes(text)
        with (self.folder / MANIFEST).open("rb") as file:
            self._signature = _signature(file.fileno(), text)
        retired = [blob for name, blob in self._blobs.items() if name not in blobs]
        self._saved, self._blobs = state, blobs
        self._tidy(retired)

    def _tidy(self, retired: list[Blob]) -> None:
        """Delete the files that project.json no longer names. One that stays behind harms nothing."""
        for blob in retired:
            with suppress(OSError, RtmError):
                blob.read()  # Undo and running work may still want it.
                own(self.folder, blob.name).unlink()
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


def _signature(descriptor: int, text: bytes) -> Signature:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns, text[:_HEAD]


def _read(path: Path) -> tuple[State, Signature]:
    try:
        with path.open("rb") as file:
            text = file.read()
            signature = _signature(file.fileno(), text)
    except OSError as error:
        raise RtmError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    return State.parse(text, path), signature
