"""Work spread over the cores of this machine."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any, TypeVar

from rtm_core.progress import Progress, silent

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 16
"""Each thread holds one tile's features, so this bounds the memory."""

_thread = threading.local()


def _asked_threads() -> int:
    """RTM_THREADS, or 0 if it names no number."""
    asked = os.environ.get("RTM_THREADS", "")
    return int(asked) if asked.isdecimal() else 0


@cache
def _limit_libraries() -> None:
    """Hold BLAS and OpenCV to RTM_THREADS, which outside our pools they would know nothing of.

    OpenCV's pool cannot be resized while any thread uses it, so it stays at the one thread that is right
    beside ours.
    """
    if asked := _asked_threads():
        import cv2

        cv2.setNumThreads(1)
        _limit_blas(asked)


def _limit_blas(threads: int) -> Any:
    return _thread_pools().limit(limits=threads)


@cache
def _thread_pools() -> Any:
    """Kept, because finding them walks every loaded library."""
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, and only loaded ones can be limited.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def cores() -> int:
    """The threads to use: RTM_THREADS, or the cores that this process may run on."""
    if asked := _asked_threads():
        return asked
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, MAX_THREADS)


class _SerialLibraries:
    """Keeps BLAS to one thread while any pool runs. The limit is global, so overlapping pools share it."""

    def __init__(self) -> None:
        self._lock, self._users, self._limits = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        _limit_libraries()
        with self._lock:
            if not self._users:
                self._limits.enter_context(_limit_blas(1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limits.close()


serial_libraries = _SerialLibraries().held


@contextmanager
def one_core() -> Iterator[None]:
    """For a thread of someone else's pool: work in here starts no threads of its own."""
    _thread.pooled = True
    try:
        with serial_libraries():
            yield
    finally:
        _thread.pooled = False


def map_in_order(
    function: Callable[[T], R], items: Sequence[T], progress: Progress = silent, stage: str = ""
) -> Iterator[R]:
    """`map` on all cores, a few items ahead of the consumer. Progress is reported in the caller's thread."""
    _limit_libraries()
    progress(stage, 0, len(items))
    serial = len(items) < 2 or cores() == 1 or getattr(_thread, "pooled", False)
    with closing((function(item) for item in items) if serial else _pooled(function, items)) as results:
        for done, result in enumerate(results, 1):
            progress(stage, done, len(items))
            yield result


def _pooled(function: Callable[[T], R], items: Sequence[T]) -> Generator[R, None, None]:
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(cores(), "rtm", initializer=setattr, initargs=(_thread, "pooled", True))
    with serial_libraries():
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * cores():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
