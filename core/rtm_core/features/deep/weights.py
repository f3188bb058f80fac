"""Getting the backbone's weights onto this machine, once."""

import hashlib
import os
from concurrent.futures import Future
from pathlib import Path
from threading import RLock, Thread
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from rtm_core.atomic import atomic_write
from rtm_core.errors import RtmError, WeightsUnavailable
from rtm_core.progress import Progress, silent

REPOSITORY = "facebook/dinov2-with-registers-small"
REVISION = "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"
FILE = "model.safetensors"
SHA256 = "78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7"
_MEGABYTES = 88
_installing = RLock()
_given: Path | None = None
"""The weights file that the user named in this process, or on the client of this cluster worker."""


def graph_path(quantised: bool) -> Path:
    return _folder() / ("int8.onnx" if quantised else "float32.onnx")


def positions_path() -> Path:
    return _folder() / "positions.npy"


def _folder() -> Path:
    return user_cache_path("rtm-napari", appauthor=False) / "dinov2-small-2"


def given_weights() -> Path | None:
    """The user's own copy of the weights, if they named one."""
    named = os.environ.get("RTM_WEIGHTS")
    return _given or (Path(named).absolute() if named else None)


def offer_weights(file: Path | None) -> None:
    """On a cluster's worker: use the client's copy if the graphs are missing, and this machine sees it."""
    global _given
    _given = file if file and file.is_file() else None


def is_installed() -> bool:
    return all(path.is_file() for path in (graph_path(True), graph_path(False), positions_path()))


def ensure_weights(progress: Progress = silent) -> None:
    """Build the graphs if they are missing."""
    with _installing:
        if not is_installed():
            rebuild_network(progress)


def rebuild_network(progress: Progress = silent) -> None:
    """Build the graphs from the user's copy of the weights, or else from the hub's."""
    with _installing:
        if file := given_weights():
            _build(file)
            return
        try:
            _build(_download(progress, again=False))
        except _WrongWeights:
            _build(_download(progress, again=True))


def install_weights(file: Path) -> None:
    """Build the graphs from a local copy of the published weights, which cluster workers then use too."""
    global _given
    _build(Path(file))
    _given = Path(file).absolute()


class _WrongWeights(WeightsUnavailable):
    """The file fails its checksum."""


def _build(file: Path) -> None:
    from safetensors.numpy import load

    from rtm_core.features.deep.vit_graph import build_graph

    try:
        content = file.read_bytes()
    except OSError as error:
        raise WeightsUnavailable(f"Cannot read the weights file {file}: {error.strerror}.") from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise _WrongWeights(f"{file} is not the backbone's weights. Use {FILE} from {REPOSITORY}.")
    weights = load(content)
    try:
        _folder().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RtmError(f"Cannot keep the network in {_folder()}: {error.strerror}.") from error
    for quantised in (True, False):
        with atomic_write(graph_path(quantised)) as temporary:
            temporary.write_bytes(build_graph(weights, quantised).SerializeToString())
    with atomic_write(positions_path()) as temporary, temporary.open("wb") as stream:
        np.save(stream, weights["embeddings.position_embeddings"][0, 1:])


def _download(progress: Progress, again: bool) -> Path:
    """Fetch on a thread of its own, so that Cancel works while a connection hangs.

    `again` passes over the hub's cache. The file is public, so the user's token is never sent.
    """
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    received = 0
    result: Future[str] = Future()

    class Counter(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            nonlocal received
            received += int(n or 0)

    def fetch() -> None:
        try:
            result.set_result(
                hf_hub_download(
                    REPOSITORY, FILE, revision=REVISION, token=False, force_download=again, tqdm_class=Counter
                )
            )
        except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
            result.set_exception(error)

    thread = Thread(target=fetch, daemon=True)
    thread.start()
    while thread.is_alive():
        progress("Downloading the network (MB)", min(received // 10**6, _MEGABYTES), _MEGABYTES)
        thread.join(0.1)
    if failure := result.exception():
        cause = f"Could not download {FILE} of {REPOSITORY} from huggingface.co ({type(failure).__name__})."
        raise WeightsUnavailable(cause) from failure
    return Path(result.result())
