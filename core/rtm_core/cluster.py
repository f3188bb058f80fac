"""Work spread over a dask.distributed cluster whose machines share the project's storage."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from rtm_core.errors import RtmError
from rtm_core.features.deep.weights import given_weights, offer_weights
from rtm_core.parallel import one_core
from rtm_core.progress import Progress, silent

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10
WORKER_SECONDS = 120


def map_on_cluster(
    address: str,
    job: Callable[[S, T], R],
    shared: S,
    items: Sequence[T],
    progress: Progress = silent,
    stage: str = "",
) -> Iterator[R]:
    """`job(shared, item)` for every item, as they finish. The work of a worker that dies is done again."""
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed
        from distributed.client import FutureCancelledError

        # A task, unlike scattered data, can be made again when the worker that holds it dies.
        held = client.submit(_same, shared, pure=False)
        futures = client.map(partial(_run, job, given_weights()), items, shared=held, pure=False)
        progress(stage, 0, len(items))
        for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
            try:
                result = future.result()
            except (KilledWorker, FutureCancelledError) as error:
                raise RtmError(
                    f"The cluster at {address} lost its scheduler, or its workers keep dying. "
                    "See their logs, then run this again to resume."
                ) from error
            progress(stage, done, len(items))
            yield result


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise RtmError('A cluster needs dask. Install it with: pip install "rtm-napari[cluster]"') from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RtmError(
            f"No dask scheduler answers at {address}. Check the address, and that it runs."
        ) from error
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        client.close()
        raise RtmError(f"The cluster at {address} has no workers. Start one with `dask worker`.") from error
    return client


def _same(shared: S) -> S:
    return shared


def _run(job: Callable[[S, T], R], weights: Path | None, item: T, shared: S) -> R:
    offer_weights(weights)
    with one_core():
        return job(shared, item)
