"""Opens projects, and brings files and layers into them."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QWidget

from rtm_core import RtmError
from rtm_core.images import AmbiguousAxes
from rtm_core.progress import Progress
from rtm_napari.controller.controller import Controller
from rtm_napari.controller.jobs import Job
from rtm_napari.controller.recent import project_folder, recent, remember
from rtm_napari.samples import SAMPLE_FOLDER_KEY, Sample, sample_folder
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import delay
from rtm_napari.widgets.text import warn_skipped

if TYPE_CHECKING:
    from rtm_core import Project

Answers = tuple[str, ...]
"""The axes that the user has chosen so far."""
Fill = Callable[["Project", Progress, Answers], Any]
"""Adds images to a project."""
_OPEN = "open"


class Opener(QObject):
    layers_changed = Signal()
    found_earlier = Signal(object, str)
    """The folder and caption of the last project, when none is open."""
    found_new = Signal(object)
    """By folder, the images that have appeared beside those of the project that was just opened."""

    def __init__(self, controller: Controller, parent: QWidget) -> None:
        super().__init__(parent)
        self._controller, self._parent = controller, parent
        self._look = delay(controller, self._open_sample_layer)
        controller.viewer.layers.events.inserted.connect(self._on_layers)
        controller.viewer.layers.events.removed.connect(self._on_layers)
        self._look.start()

    def open(self, path: Path) -> None:
        """Open a project; or for images, go on with the project last started from them, or start one."""
        path = path.expanduser().resolve()
        earlier = next((folder for folder, origin in recent().items() if origin == str(path)), None)
        if folder := project_folder(path):
            self._start(lambda _: _opened(folder), self._reopen)
        elif earlier:
            self._start(lambda _: _opened(earlier), lambda project: self._resume(project, path))
        else:
            self.start_afresh([path], str(path))

    def open_sample(self, name: Sample) -> None:
        self.open(sample_folder(name))

    def start_afresh(self, paths: Sequence[Path], origin: str) -> None:
        """Begin a new project. `origin` is the path by which it is found again, or ""."""
        self.gather(_adding(paths), self._note_added, origin)

    def start_joined(self, pattern: str) -> None:
        """Begin a new project of the open one's files, joined by a pattern. The open one stays as it is."""
        if project := self._controller.project:
            folders = [project.folder / folder for folder in project.state.folders]
            paths = [*filter(Path.is_dir, folders), *filter(Path.exists, map(project.path, project.images))]
            origin = recent().get(project.folder, "")
            self.gather(_adding(paths, join=pattern), self._note_added, origin)

    def add(self, paths: Sequence[Path]) -> None:
        self.gather(_adding(paths), self._note_added)

    def add_new(self, found: dict[Path, list[Path]]) -> None:
        """Add the images of `found_new`, named as if they had been in their folder from the start."""
        self.gather(
            _adding(list(found), {path for paths in found.values() for path in paths}), self._note_added
        )

    def save_as(self) -> None:
        if (project := self._controller.project) is None:
            return
        origin = recent().get(project.folder, "")
        name = f"{Path(origin).stem or 'masks'}-project"
        near = Path(origin).parent if origin and not _is_sample(Path(origin)) else Path.home()
        if folder := dialogs.new_file(self._parent, "Save the project as a new folder", near / name):

            def done(_: object) -> None:
                remember(project.folder, origin)
                self._controller.noted.emit(f"Saved in {project.folder}. From now on it saves itself there.")

            self._controller.change("Saving", lambda project, _: project.save_as(folder), done)

    def list_earlier(self, done: Callable[[dict[Path, str]], object]) -> None:
        """Find the projects to go on with, and pass their captions by folder."""
        self._controller.workers.submit(Job("earlier", lambda: lambda _: _earlier(), done))

    def gather(
        self, fill: Fill, done: Callable[[Any], object], origin: str | None = None, axes: Answers = ()
    ) -> None:
        """Fill the open project, or a new one if there is none or `origin` is given."""

        def ask(error: AmbiguousAxes) -> None:
            if chosen := dialogs.axes(self._parent, error):
                self.gather(fill, done, origin, (*axes, chosen))

        def make(progress: Progress) -> tuple[Project, Any]:
            from rtm_core import Project

            project = Project.scratch()
            try:
                return project, fill(project, progress, axes)
            finally:
                if not project.images:
                    project.discard()

        def made(answer: tuple[Project, Any]) -> None:
            if self._show(answer[0], origin or ""):
                done(answer[1])

        if self._controller.project and origin is None:
            self._controller.change(
                "Adding images",
                lambda project, progress: fill(project, progress, axes),
                done,
                {AmbiguousAxes: ask},
            )
        else:
            self._start(make, made, recover={AmbiguousAxes: ask})

    def _start(self, work: Callable[[Progress], Any], done: Callable[[Any], object], **options: Any) -> None:
        self._controller.workers.submit(Job(_OPEN, lambda: work, done, "Opening", **options))

    def _show(self, project: Project, origin: str = "") -> bool:
        self._controller.set_project(project)
        if shown := self._controller.project is project:
            remember(project.folder, origin)
        return shown

    def _reopen(self, project: Project) -> bool:
        if shown := self._show(project):
            # Projects of format 1 do not know their folders.
            origin = recent().get(project.folder)
            others = [Path(origin)] if origin else []
            job = Job("new files", lambda: lambda _: project.new_files(others), self.found_new.emit)
            self._controller.workers.submit(job)
        return shown

    def _resume(self, project: Project, origin: Path) -> None:
        if not (project.topics or project.classes):
            self.start_afresh([origin], str(origin))
        elif self._reopen(project):
            self._controller.noted.emit(
                "This is your earlier work on these images. Project > Start over begins anew."
            )

    def _note_added(self, result: Any) -> None:
        warn_skipped(result.skipped.values())
        if result.notes:
            self._controller.noted.emit(" ".join(result.notes))

    def _on_layers(self) -> None:
        self._look.start()

    def _open_sample_layer(self) -> None:
        layers = self._controller.viewer.layers
        self.layers_changed.emit()
        for layer in [layer for layer in layers if SAMPLE_FOLDER_KEY in layer.metadata]:
            layers.remove(layer)
            self.open(Path(layer.metadata[SAMPLE_FOLDER_KEY]))


def _adding(paths: Sequence[Path], only: Collection[Path] | None = None, join: str | None = None) -> Fill:
    """One answer serves a whole folder, so a second question means that its files cannot share one."""

    def add(project: Project, progress: Progress, answers: Answers) -> object:
        try:
            return project.add_images(paths, answers[0] if answers else None, progress, only, join)
        except AmbiguousAxes as error:
            if not answers:
                raise
            raise RtmError(
                f"{error.path} has other axes than the rest. Move it, and add it by itself."
            ) from error

    return add


def _opened(folder: Path) -> Project:
    """A project with its model read and its files looked at, which would otherwise stall the window."""
    from rtm_core import Project

    project = Project.open(folder)
    # A damaged model is reported when it is drawn. The labels must still be reachable.
    with suppress(RtmError):
        _ = project.missing, project.model
    return project


def _is_sample(path: Path) -> bool:
    return path in (sample_folder("tissue").resolve(), sample_folder("scenes").resolve())


def _earlier() -> dict[Path, str]:
    from rtm_core import Project
    from rtm_core.project import is_scratch

    origins, unsaved = recent(), Project.recoverable()
    captions = {}
    for folder in [*origins, *unsaved]:
        if folder in unsaved:
            when = time.strftime("%d %b %H:%M", time.localtime((folder / "project.json").stat().st_mtime))
            origin = "/".join(Path(origins.get(folder, "")).parts[-2:])
            captions[folder] = f"{origin or 'Unsaved work'}, {when}"
        elif not is_scratch(folder):
            captions[folder] = folder.name
    return captions
