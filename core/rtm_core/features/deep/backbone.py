"""DINOv2 patch features of an image of any size."""

from functools import cache, lru_cache
from itertools import product
from threading import Lock
from typing import Any

import cv2
import numpy as np
from PIL import Image

from rtm_core.arrays import Array
from rtm_core.features.deep.weights import ensure_weights, graph_path, positions_path

PATCH = 14
_WIDTH = 384
_PREFIX = 5
"""The class token and the registers."""
_WINDOW = 30
"""The most patches along one side of one run. Attention is quadratic in the patches."""
_OVERLAP = 2
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_GPU_PROVIDERS = {
    "CUDAExecutionProvider": "CUDA",
    "MIGraphXExecutionProvider": "MIGraphX",
    "ROCMExecutionProvider": "ROCm",
    "DmlExecutionProvider": "DirectML",
}
_opening, _on_gpu = Lock(), Lock()


def device() -> str:
    """The name of what runs the network, or will."""
    providers = _open().get_providers() if _open.cache_info().currsize else _gpu_providers()
    return next((_GPU_PROVIDERS[name] for name in providers if name in _GPU_PROVIDERS), "CPU")


def _gpu_providers() -> list[str]:
    import onnxruntime

    return [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]


@cache
def _open() -> Any:
    from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidProtobuf

    ensure_weights()
    try:
        return _session()
    except (Fail, InvalidArgument, InvalidProtobuf):
        graph_path(True).unlink()  # The cache is damaged.
        ensure_weights()
        return _session()


def _session() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Images run side by side instead.
    options.enable_mem_pattern = False
    if gpus := _gpu_providers():
        session = onnxruntime.InferenceSession(graph_path(False), options, [*gpus, "CPUExecutionProvider"])
        if session.get_providers()[0] in gpus:  # A provider whose driver is missing drops out here.
            return session
    return onnxruntime.InferenceSession(graph_path(True), options, ["CPUExecutionProvider"])


def run_network(patches: Array) -> Array:
    """The tokens (5 + h × w, 384) of a grid of standardised patches (h, w, 588)."""
    with _opening:
        session = _open()
    inputs = {
        "patches": patches.reshape(1, -1, patches.shape[2]),
        "positions": _positions(*patches.shape[:2]),
    }
    if session.get_providers()[0] not in _GPU_PROVIDERS:
        return session.run(None, inputs)[0][0]
    with _on_gpu:  # DirectML allows one run at a time.
        return session.run(None, inputs)[0][0]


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


def describe(rgb: Array, scale: float) -> tuple[Array, Array]:
    """Unit patch features (h, w, 384), blended over overlapping windows, and the mean class token."""
    patches = cut_patches(rgb, scale)
    grid = np.zeros((*patches.shape[:2], _WIDTH), np.float32)
    summary = np.zeros(_WIDTH, np.float32)
    for window in product(_spans(len(patches)), _spans(patches.shape[1])):
        tokens = run_network(patches[window])
        weights = np.outer(*(_tent(span.stop - span.start) for span in window))[..., None]
        grid[window] += tokens[_PREFIX:].reshape(grid[window].shape) * weights
        summary += tokens[0]
    return grid / np.linalg.norm(grid, axis=2, keepdims=True), summary / np.linalg.norm(summary)


def _spans(length: int) -> list[slice]:
    count = max(1, -(-(length - _OVERLAP) // (_WINDOW - _OVERLAP)))
    size = -(-(length + _OVERLAP * (count - 1)) // count)
    return [slice(start, start + size) for start in np.linspace(0, length - size, count).round().astype(int)]


def _tent(length: int) -> Array:
    rising = np.arange(1, length + 1, dtype=np.float32)
    return np.minimum(rising, rising[::-1])
