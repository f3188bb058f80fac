"""Background jobs, one at a time per channel, whose answers arrive on the main thread."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal

from rtm_core import Cancelled, RtmError
from rtm_core.memory import is_awaited
from rtm_core.progress import Progress

Work = Callable[[Progress], Any]
SHORT_PATIENCE, LONG_PATIENCE = 0.5, 5.0
_REPORT_SECONDS = 0.05
_QUIET_SECONDS = 0.25
"""Each report repaints the window, which would slow a quick job and only make its progress bar flicker."""


@dataclass(eq=False)
class Job:
    channel: str
    start: Callable[[], Work]
    """Called on the main thread when the job's turn comes: freezes its inputs and returns the work."""
    done: Callable[[Any], object]
    """Gets the answer, or each item if the work is a generator."""
    title: str | None = None
    """A job with a title shows progress and Cancel."""
    urgent: bool = False
    """The user is waiting for it, so that patient jobs give way."""
    patience: float = 0.0
    """The longest pause at each step while an urgent job runs. It is bounded as the two may share a lock."""
    recover: Mapping[type[Exception], Callable[[Any], object]] = field(default_factory=dict)
    """For failures that are really questions to the user, what to do in place of reporting them."""
    stopped: Callable[[], object] = lambda: None
    """Called once a started job has ended, in whatever way."""
    status: tuple[str, int, int] = ("", 0, 0)
    cancelled: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)


class Workers(QObject):
    changed = Signal()
    """A job started or ended."""
    progressed = Signal()
    failed = Signal(object)
    _posted = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(32, thread_name_prefix="rtm")
        self._running: dict[str, Job] = {}
        self._waiting: deque[Job] = deque()
        self._calm = threading.Event()
        self._closed = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def idle(self) -> bool:
        return not self._running and not self._waiting

    def jobs(self, channel: str | None = None) -> list[Job]:
        """The running and waiting jobs that have not been cancelled."""
        every = (*self._running.values(), *self._waiting)
        return [job for job in every if channel in (None, job.channel) and not job.cancelled.is_set()]

    def occupied(self, channel: str) -> bool:
        """Whether a thread is at work on this channel, even on a cancelled job."""
        return channel in self._running

    def submit(self, job: Job, replace: bool = True) -> None:
        """Run a job in place of those on its channel, or else after them."""
        if self._closed:
            return
        if replace:
            for old in self.jobs(job.channel):
                old.cancelled.set()
        self._waiting.append(job)
        self._advance()

    def cancel(self, jobs: list[Job]) -> None:
        for job in jobs:
            job.cancelled.set()
        self._advance()

    def close(self, wait_for: str) -> None:
        """Cancel everything. Only one channel is waited for, since the others may be deep in a tile."""
        self._closed = True
        self.cancel(self.jobs())
        self._calm.set()
        self._pool.shutdown(wait=False)
        if wait_for in self._running:
            self._running[wait_for].ended.wait()
        self._running.clear()
        self._advance()

    def join(self) -> None:
        """After `close`, wait for every thread."""
        self._pool.shutdown()

    def _advance(self) -> None:
        self._waiting = deque(job for job in self._waiting if not job.cancelled.is_set())
        while job := next((job for job in self._waiting if job.channel not in self._running), None):
            self._waiting.remove(job)
            self._running[job.channel] = job
            if job.urgent:
                self._calm.clear()
            self._launch(job)
        if not any(job.urgent for job in self._running.values()):
            self._calm.set()
        self.changed.emit()

    def _launch(self, job: Job) -> None:
        try:
            future = self._pool.submit(self._work, job, job.start())
        except RtmError as error:
            future = Future()
            future.set_exception(error)
        future.add_done_callback(lambda _: job.ended.set())
        future.add_done_callback(lambda _: self._post(lambda: self._finish(job, future)))

    def _work(self, job: Job, work: Work) -> tuple[Any, ...]:
        """In the worker thread. Returns the answer in a tuple, or an empty one after a generator."""
        reported = time.monotonic() + _QUIET_SECONDS

        def check() -> None:
            # The urgent job may need what this one is computing, and then each would wait for the other.
            until = time.monotonic() + job.patience
            while time.monotonic() < until and not (is_awaited() or self._calm.wait(_REPORT_SECONDS)):
                pass
            if job.cancelled.is_set():
                raise Cancelled

        def progress(stage: str, done: int, total: int) -> None:
            nonlocal reported
            check()
            job.status = (stage, done, total)
            if job.title and time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                self._post(self.progressed.emit)

        check()
        answer = work(progress)
        if not isinstance(answer, Generator):
            return (answer,)
        for item in answer:
            self._post(partial(self._deliver, job, item))
            check()
        return ()

    def _deliver(self, job: Job, item: object) -> None:
        if not job.cancelled.is_set():
            job.done(item)

    def _post(self, function: Callable[[], object]) -> None:
        """From any thread, have the main one call a function."""
        if not self._closed:
            self._posted.emit(function)

    def _call(self, function: Callable[[], object]) -> None:
        if not self._closed:
            function()

    def _finish(self, job: Job, future: "Future[tuple[Any, ...]]") -> None:
        del self._running[job.channel]
        error = future.exception()
        try:
            job.stopped()
            if job.cancelled.is_set():
                return
            if type(error) in job.recover:
                # Its dialog runs an event loop, so other jobs must be able to start first.
                self._post(lambda: job.recover[type(error)](error))  # type: ignore[index]
            elif error:
                self.failed.emit(error)
            else:
                for answer in future.result():
                    job.done(answer)
        finally:
            self._advance()
