"""DINOv2 patch features of an image of any size."""

import logging
import os
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np
from PIL import Image

from rtm_core.arrays import Array
from rtm_core.features.deep.weights import ensure_weights, graph_path, positions_path, rebuild_network
from rtm_core.numerics import unit
from rtm_core.parallel import map_in_order

PATCH = 14
_WIDTH = 384
_PREFIX = 5
"""The class token and the registers."""
_WINDOW = 30
"""The most patches along one side of one run. Attention is quadratic in the patches."""
_OVERLAP = 2
_FLAT = 1e-4
"""What rounding leaves of differences between standardised pixels that were equal."""
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_GPU_PROVIDERS = {
    "CUDAExecutionProvider": "CUDA",
    "MIGraphXExecutionProvider": "MIGraphX",
    "ROCMExecutionProvider": "ROCm",
    "DmlExecutionProvider": "DirectML",
}
_log = logging.getLogger(__name__)


@cache
def runtime() -> Any:
    """The onnxruntime module. Import it nowhere else: its telemetry starts on import, unless turned off."""
    private = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") == "1"
    import onnxruntime

    if private:  # The variable does not reach Windows' own tracing, nor a copy that was imported earlier.
        onnxruntime.disable_telemetry_events()
    return onnxruntime


class _Network:
    """Runs on a GPU if there is one, and on the CPU from the first time that the GPU fails."""

    def __init__(self) -> None:
        self.gpus = [name for name in _GPU_PROVIDERS if name in runtime().get_available_providers()]
        self._gpu_session: Any = None
        self._cpu_session: Any = None
        self._lock = Lock()

    def run(self, patches: Array) -> Array:
        with self._lock:  # DirectML allows one run at a time.
            ensure_weights()
            inputs = {
                "patches": patches.reshape(1, -1, patches.shape[2]),
                "positions": _positions(*patches.shape[:2]),
            }
            if self.gpus:
                try:
                    return np.concatenate(self._on_gpu().run(None, inputs))
                except Exception as error:  # onnxruntime's errors have no base class of their own.
                    _log.warning("The GPU failed, so the network runs on the CPU: %s", error)
                    self.gpus, self._gpu_session = [], None
            self._cpu_session = self._cpu_session or _session(graph_path(True), [])
        return np.concatenate(self._cpu_session.run(None, inputs))

    def _on_gpu(self) -> Any:
        if self._gpu_session is None:
            if "CUDAExecutionProvider" in self.gpus:
                runtime().preload_dlls()  # Finds the CUDA and cuDNN that pip installed.
            self._gpu_session = _session(graph_path(False), self.gpus)
            self._gpu_session.disable_fallback()  # Its own would keep the slow float graph on the CPU.
            self.gpus = [name for name in self._gpu_session.get_providers() if name in self.gpus]
            if not self.gpus:
                raise RuntimeError("its driver did not load")
        return self._gpu_session


def _session(graph: Path, gpus: list[str]) -> Any:
    """A damaged graph is built again. On a GPU, only a file that does not parse is the graph's fault."""
    errors = runtime().capi.onnxruntime_pybind11_state
    damage = (errors.InvalidProtobuf, *(() if gpus else (errors.Fail, errors.InvalidArgument)))
    options = runtime().SessionOptions()
    options.intra_op_num_threads = 1  # Images run side by side instead.
    options.enable_mem_pattern = False
    start = partial(runtime().InferenceSession, graph, options, [*gpus, "CPUExecutionProvider"])
    try:
        return start()
    except damage:
        rebuild_network()
        return start()


_starting = Lock()
_the_network = cache(_Network)


def _network() -> _Network:
    with _starting:
        return _the_network()


def device() -> str:
    """The name of what runs the network, or will."""
    return next((_GPU_PROVIDERS[name] for name in _network().gpus), "CPU")


def run_network(patches: Array) -> Array:
    """The last and a middle layer's tokens (2, 5 + h × w, 384) of standardised patches (h, w, 588)."""
    return _network().run(patches)


@lru_cache(64)
def _positions(rows: int, columns: int) -> Array:
    """The learned position embeddings, resized as in training: bicubic, with antialiasing."""
    learned = np.load(positions_path())
    side = round(len(learned) ** 0.5)
    identity = Image.fromarray(np.eye(side, dtype=np.float32))
    down, across = (np.asarray(identity.resize((side, n), Image.Resampling.BICUBIC)) for n in (rows, columns))
    return (across @ (down @ learned.reshape(side, -1)).reshape(rows, side, -1)).reshape(1, -1, _WIDTH)


def cut_patches(rgb: Array, scale: float) -> Array:
    """An image (H, W, 3) in 0..1, enlarged by about `scale`, as standardised patches (h, w, 588)."""
    rows, columns = (max(1, round(side * scale / PATCH)) for side in rgb.shape[:2])
    method = cv2.INTER_AREA if scale < 0.7 else cv2.INTER_CUBIC
    resized = cv2.resize(rgb, (columns * PATCH, rows * PATCH), interpolation=method)
    standard = cv2.transform(resized, np.column_stack([np.diag(1 / _SPREAD), -_MEAN / _SPREAD]))
    return standard.reshape(rows, PATCH, columns, -1).swapaxes(1, 2).reshape(rows, columns, -1)


def describe(rgb: Array, scale: float, middle: float = 0) -> tuple[Array, Array]:
    """Unit patch features (h, w, 384), blended over overlapping windows, and the mean class token.

    `middle` is the weight of a middle layer's features, beside 1 for the last layer's.
    """
    patches = cut_patches(rgb, scale)
    grids = np.zeros((2, *patches.shape[:2], _WIDTH), np.float32)
    summary = np.zeros(_WIDTH, np.float32)
    windows = list(product(_spans(len(patches)), _spans(patches.shape[1])))
    for tokens, window in zip(map_in_order(lambda w: _tokens(patches[w]), windows), windows, strict=True):
        weights = np.outer(*(_tent(span.stop - span.start) for span in window))[..., None]
        grids[:, *window] += tokens[:, _PREFIX:].reshape(2, *weights.shape[:2], -1) * weights
        summary += tokens[0, 0]
    return unit(unit(grids[0]) + middle * unit(grids[1])), unit(summary)


def _tokens(patches: Array) -> Array:
    """As `run_network`. Windows of one colour, such as margins with no data, are run once for all."""
    colours = patches.reshape(-1, 3)
    if np.ptp(colours[::97], axis=0).max() > _FLAT or np.ptp(colours, axis=0).max() > _FLAT:
        return run_network(patches)
    return _blank_tokens(*patches.shape[:2], tuple(colours[0].round(3).tolist()))


@lru_cache(8)
def _blank_tokens(rows: int, columns: int, colour: tuple[float, ...]) -> Array:
    return run_network(np.tile(np.array(colour, np.float32), (rows, columns, PATCH * PATCH)))


def _spans(length: int) -> list[slice]:
    count = max(1, -(-(length - _OVERLAP) // (_WINDOW - _OVERLAP)))
    size = -(-(length + _OVERLAP * (count - 1)) // count)
    return [slice(start, start + size) for start in np.linspace(0, length - size, count).round().astype(int)]


def _tent(length: int) -> Array:
    rising = np.arange(1, length + 1, dtype=np.float32)
    return np.minimum(rising, rising[::-1])
