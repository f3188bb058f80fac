"""Pixels with any number of channels, in the forms that regions, filters and the backbone take."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from rtm_core.arrays import Array

_SMOOTHING = 0.7
_OPENCV_CHANNELS = 128
"""The most that OpenCV takes for the channels of one image."""


@dataclass(frozen=True, eq=False)
class Views:
    valid: Array
    """(H, W) where there is data. Elsewhere the other views hold the image's mean."""
    rgb: Array
    """(H, W, 3) in 0..1: the picture itself, or a false-colour one."""
    planes: Array
    """(H, W, C) lightly smoothed, on Lab's scale: Lab for a picture, otherwise every channel."""
    is_picture: bool


def is_picture(pixels: Array) -> bool:
    return pixels.shape[2] in (1, 3)


def each_channel(operation: Callable[..., Array], image: Array, *arguments: object) -> Array:
    """An OpenCV operation that treats channels apart, on an image (H, W, C) with any number of them."""
    starts = range(0, image.shape[2], _OPENCV_CHANNELS)
    parts = [operation(image[..., start : start + _OPENCV_CHANNELS], *arguments) for start in starts]
    return np.dstack(parts) if parts[1:] else np.atleast_3d(parts[0])


def filled(pixels: Array) -> tuple[Array, Array | None]:
    """Pixels with their mean in place of NaN, and where (H, W) that was, if anywhere."""
    pixels = np.ascontiguousarray(pixels, np.float32)
    if not np.isnan(pixels.sum()):
        return pixels, None
    missing = np.isnan(pixels.sum(2))
    return np.where(missing[..., None], 0 if missing.all() else pixels[~missing].mean(0), pixels), missing


def rgb_of(pixels: Array, mixer: Array | None) -> Array:
    """(H, W, 3) in 0..1. Without a `mixer`, false colour is grey."""
    if is_picture(pixels):
        return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    mixed = pixels.mean(2, keepdims=True).repeat(3, 2) if mixer is None else pixels @ mixer[:-1] + mixer[-1]
    return mixed.clip(0, 1)


def views_of(pixels: Array, mixer: Array | None = None) -> Views:
    """`pixels` is (H, W, C) in 0..1, with NaN for no data."""
    pixels, missing = filled(pixels)
    valid, rgb = np.ones(pixels.shape[:2], bool) if missing is None else ~missing, rgb_of(pixels, mixer)
    planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab) if is_picture(pixels) else pixels * 100
    return Views(valid, rgb, each_channel(cv2.GaussianBlur, planes, (5, 5), _SMOOTHING), is_picture(pixels))


def fit_mixer(images: Iterable[Array]) -> Array:
    """An affine map (C + 1, 3) to false colour: the first principal component is the brightness."""
    sample = np.concatenate([image[::5, ::5].reshape(-1, image.shape[2]) for image in images])
    sample = np.nan_to_num(sample[~np.isnan(sample).any(1)] if not np.isnan(sample).all() else sample)
    spread = np.maximum(sample.std(0), 1e-4)
    standard = (sample - sample.mean(0)) / spread
    variances, axes = (
        part[..., ::-1][..., :3] for part in np.linalg.eigh(standard.T @ standard / len(sample))
    )
    axes = axes * np.where(axes.sum(0) < 0, -1, 1) / np.sqrt(np.maximum(variances, 0.05))
    colours = np.array([[0.18, 0.18, 0.18], [0.08, -0.08, 0], [0.04, 0.04, -0.08]])[: axes.shape[1]]
    linear = axes @ colours / spread[:, None]
    return np.vstack([linear, 0.45 - sample.mean(0) @ linear]).astype(np.float32)
