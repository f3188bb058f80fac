"""The state that all panels share, and their only way to reach the project."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from napari.utils.notifications import notification_manager, show_error
from qtpy.QtCore import QObject, Signal

from rtm_core import RtmError
from rtm_core.progress import Progress
from rtm_napari.controller.jobs import LONG_PATIENCE, SHORT_PATIENCE, Job, Work, Workers
from rtm_napari.controller.ready import Ready, ready_map
from rtm_napari.widgets.text import literal, warn_skipped

if TYPE_CHECKING:
    from napari import Viewer

    from rtm_core import Project
    from rtm_core.project import Outcome, Snapshot

T = TypeVar("T")
Learning = Callable[["Snapshot", Progress], "Outcome"]
LEARN, CHANGE, PREPARE = "learn", "change", "prepare"
RETRAINING = "Training"
WHOLE_PIXELS = 4096 * 4096
WHOLE_SIDE = 8192
"""Planes within both limits are always held whole."""


def is_whole(shape: tuple[int, int]) -> bool:
    return math.prod(shape) <= WHOLE_PIXELS and max(shape) <= WHOLE_SIDE


class Controller(QObject):
    project_changed = Signal()
    """Another project, or other images or settings in this one."""
    image_changed = Signal()
    model_changed = Signal()
    legend_changed = Signal()
    labels_changed = Signal()
    selection_changed = Signal()
    busy_changed = Signal()
    failed = Signal(object)
    """An `RtmError` was shown to the user."""
    noted = Signal(str)
    """Something that went well and is worth a line in the main dock."""
    flushing = Signal()
    """Strokes that are only on screen must be handed to the project now."""
    edited = Signal()
    """An edit has ended, whether or not it changed anything."""
    image_wanted = Signal(str, int, object)
    """The image and plane to show, and the position to centre on or None."""
    resumed = Signal()
    leaving = Signal()
    """The project is about to be replaced."""
    closed = Signal()

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.viewer = viewer
        self.project: Project | None = None
        self.image: str | None = None
        self.plane = 0
        self.selected_topic: int | None = None
        self.selected_class: int | None = None
        self.workers = Workers(self)
        self.workers.failed.connect(self.report)
        self.workers.changed.connect(self._on_jobs_changed)
        self._titles: list[str] = []
        self._seen: dict[str, Any] = {}
        self._unfinished: Callable[[], None] | None = None
        self.ready: Ready | None = None
        """While a new model is being adopted, its map of the open plane."""
        self.strokes_waiting = False
        """Whether strokes wait for a slow change to end before they reach the project."""

    @property
    def busy(self) -> bool:
        """Whether work with a progress bar is running."""
        return bool(self._titles)

    @property
    def changing(self) -> bool:
        """Whether a worker is changing the project, so that the main thread must not."""
        return self.workers.occupied(CHANGE)

    def set_project(self, project: Project | None) -> None:
        """Show another project. The present one is saved first, and stays if that fails."""
        if not self.save():
            self.report(RtmError("This project has unsaved work. Save it to another folder first."))
            return
        self.workers.cancel(self.workers.jobs())
        self.leaving.emit()
        self.project, self.image, self.plane = project, None, 0
        self.selected_topic = self.selected_class = None
        self._seen, self._unfinished = {}, None
        self.announce()

    def go_to(self, name: str, plane: int = 0, position: tuple[float, float] | None = None) -> None:
        """Show an image, centred on `position` (row, column) if one is given."""
        moved = (name, plane) != (self.image, self.plane)
        self.image, self.plane = name, plane
        self.image_wanted.emit(name, plane, position)
        if moved:
            self.image_changed.emit()

    def step(self, by: int) -> None:
        """Go to the next or an earlier image, round the ends."""
        if self.project and self.image is not None:
            names = self.project.images
            self.go_to(names[(names.index(self.image) + by) % len(names)])

    def select_topic(self, topic: int | None) -> None:
        if topic != self.selected_topic:
            self.selected_topic = topic
            self.selection_changed.emit()

    def select_class(self, class_id: int | None) -> None:
        if class_id != self.selected_class:
            self.selected_class = class_id
            self.selection_changed.emit()

    def edit(self, change: Callable[[Project], T]) -> T | None:
        """Make a quick change on the main thread. Returns None, having told the user, if it fails."""
        if self.project is None:
            return None
        self.flushing.emit()
        try:
            if self.changing:
                raise RtmError("The project is being changed. Try again when the progress bar has gone.")
            return change(self.project)
        except RtmError as error:
            self.report(error)
            return None
        finally:
            self._after_edit()

    def change(
        self,
        title: str,
        work: Callable[[Project, Progress], T],
        done: Callable[[T], object] = lambda _: None,
        recover: Mapping[type[Exception], Callable[[Any], object]] | None = None,
    ) -> None:
        """Make a slow change in a worker. Changes run in order, and new strokes are saved after them."""
        if project := self.project:
            self.flushing.emit()
            job = Job(CHANGE, lambda: partial(work, project), done, title, recover=recover or {})
            job.stopped = self._after_edit
            self.workers.submit(job, replace=False)

    def learn(
        self,
        title: str,
        work: Learning,
        replace: bool = False,
        then: Callable[[], object] | None = None,
        own_step: bool = True,
    ) -> None:
        """Learn in a worker and adopt the outcome. Requests queue, but `replace` drops its namesakes.

        Without `own_step`, Undo takes the outcome back together with the last edit.
        """
        if self.project is None:
            return
        self.flushing.emit()
        if replace:
            self.workers.cancel([job for job in self.workers.jobs(LEARN) if job.title == title])
        self._unfinished = partial(self.learn, title, work, own_step=own_step)

        def start() -> Work:
            return self._freeze(partial(_learn, work, self.image, self.plane))

        job = Job(LEARN, start, partial(self._adopt, then, own_step), title, urgent=True)
        self.workers.submit(job, replace=False)

    def retrain(self, then: Callable[[], object] | None = None) -> None:
        """Train again. That is no step of the history, so Undo goes straight to the last stroke."""
        self.select_topic(None)
        title = RETRAINING if then is None else f"{RETRAINING} first"
        self.learn(
            title,
            lambda snapshot, progress: snapshot.train(progress),
            replace=True,
            then=then,
            own_step=False,
        )

    def stop_learning(self, only_retraining: bool = False) -> None:
        if only_retraining:
            self.workers.cancel([job for job in self.workers.jobs(LEARN) if job.title == RETRAINING])
        else:
            self.cancel(LEARN)

    def prepare(self) -> None:
        """Compute regions and features in the background, giving way to whatever the user waits for."""
        if self.project and self.project.images:
            work = partial(self._freeze, _prepare)
            self.workers.submit(Job(PREPARE, work, warn_skipped, "Preparing images", patience=LONG_PATIENCE))

    def resume(self) -> None:
        """Start again the work that failed for a cause that has been mended."""
        self.prepare()
        self.resumed.emit()
        if self._unfinished:
            self._unfinished()

    def run(
        self,
        channel: str,
        work: Callable[[Snapshot, Progress], Any],
        done: Callable[[Any], object],
        title: str | None = None,
        urgent: bool = False,
        patience: float = 0,
    ) -> None:
        """Work on a snapshot in a worker. Only the newest request of a channel is answered.

        If `work` is a generator, `done` gets each item. A title shows progress and Cancel.
        """
        if self.project:
            if title:
                self.flushing.emit()
            patience = patience or (0 if title or urgent else SHORT_PATIENCE)
            self.workers.submit(Job(channel, partial(self._freeze, work), done, title, urgent, patience))

    def cancel(self, channel: str | None = None) -> None:
        """Stop one channel's work, or else all that shows progress."""
        if channel in (None, LEARN):
            self._unfinished = None
        self.workers.cancel([job for job in self.workers.jobs(channel) if channel or job.title])

    def report(self, error: BaseException) -> None:
        """Show a failure: a user's mistake in plain words, anything else with its traceback."""
        if isinstance(error, RtmError):
            show_error(literal(str(error)))
            self.failed.emit(error)
        else:
            notification_manager.receive_error(type(error), error, error.__traceback__)

    def save(self) -> bool:
        """Write whatever is still only in memory. Returns whether all is now on disk."""
        if self.project and self.project.unsaved and not self.changing:
            self.edit(lambda project: project.save())
        self.flushing.emit()
        return not (self.strokes_waiting or (self.project and self.project.unsaved and not self.changing))

    def close(self) -> None:
        """Stop all work, save, and let go of the viewer."""
        self.workers.close(wait_for=CHANGE)
        self.save()
        self.closed.emit()

    def announce(self) -> None:
        """Emit a signal for each part of the project that differs from what the panels last heard."""
        project, seen = self.project, self._seen
        self._seen = now = _parts(project)
        changed = {part for part in now if part not in seen or seen[part] != now[part]}
        topics = [topic.id for topic in project.topics] if project else []
        classes = [one.id for one in project.classes] if project else []
        selected = (self.selected_topic, self.selected_class)
        if self.selected_topic not in topics:
            self.selected_topic = None
        if self.selected_class not in classes:
            self.selected_class = classes[0] if classes else None
        if "project" in changed:
            self._follow_images()
            self.prepare()
        for part in ("project", "model", "legend"):
            if part in changed:
                getattr(self, f"{part}_changed").emit()
        if selected != (self.selected_topic, self.selected_class):
            self.selection_changed.emit()
        self.labels_changed.emit()

    def _follow_images(self) -> None:
        names = self.project.images if self.project else ()
        if not names:
            self.image, self.plane = None, 0
            self.image_changed.emit()
        elif self.image not in names:
            self.go_to(names[0])

    def _after_edit(self) -> None:
        self.announce()
        self.edited.emit()

    def _adopt(
        self, then: Callable[[], object] | None, own_step: bool, learned: tuple[Outcome, Ready | None]
    ) -> None:
        (outcome, ready), self._unfinished = learned, None
        if self.changing:
            self.change(
                "Saving the model",
                lambda project, _: project.apply(outcome, own_step),
                lambda _: then and then(),
            )
            return
        self.ready = ready
        adopted = self.edit(lambda project: project.apply(outcome, own_step))
        self.ready = None
        if adopted and then:
            then()

    def _freeze(self, work: Callable[[Snapshot, Progress], Any]) -> Work:
        assert self.project is not None
        return partial(work, self.project.snapshot())

    def _on_jobs_changed(self) -> None:
        titles = [job.title for job in self.workers.jobs() if job.title]
        if titles != self._titles:
            self._titles = titles
            self.busy_changed.emit()


def _learn(
    work: Learning, image: str | None, plane: int, snapshot: Snapshot, progress: Progress
) -> tuple[Outcome, Ready | None]:
    outcome = work(snapshot, progress)
    return outcome, ready_map(snapshot.after(outcome), image, plane) if image else None


def _prepare(snapshot: Snapshot, progress: Progress) -> list[str]:
    """Huge images wait until they are needed."""
    missing = snapshot.missing
    for name, entry in snapshot.state.images.items():
        if name not in missing and not is_whole(entry.shape):
            factor = snapshot.working_scale(name)
            if not is_whole((int(entry.shape[0] * factor), int(entry.shape[1] * factor))):
                return []
    return [reason for name, reason in snapshot.prepare(progress).items() if name not in missing]


def _parts(project: Project | None) -> dict[str, Any]:
    if project is None:
        return dict.fromkeys(("project", "model", "legend"))
    state = project.state
    pixels = (state.images, state.reading, state.excluded, project.missing)
    return {
        "project": (project.folder, state.feature_settings, *pixels),
        "model": (state.model, state.excluded),
        "legend": state.legend,
    }
