"""The planes of a stack in the order that ImageJ, OME and QuPath know: time, then depth."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.source import ImageSource


def time_first(source: ImageSource) -> tuple[str, Array]:
    """The axes and the planes' numbers along them. Only a stack with the axes ZT has another order."""
    numbers = np.arange(source.planes).reshape(source.plane_shape)
    return ("TZ", numbers.T) if source.plane_axes == "ZT" else (source.plane_axes, numbers)


def planes_at(source: ImageSource, z: int | None, t: int | None) -> list[int]:
    """The planes at a depth and a time, from 0; None stands for all. Any axis but T counts as depth."""
    numbers, axes = np.arange(source.planes).reshape(source.plane_shape), source.plane_axes
    by_time = np.moveaxis(numbers, axes.index("T"), 0) if "T" in axes else numbers[None]
    times, depths = (slice(None) if at is None else slice(max(at, 0), max(at + 1, 0)) for at in (t, z))
    return by_time.reshape(len(by_time), -1)[times, depths].ravel().tolist()
