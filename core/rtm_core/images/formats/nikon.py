"""Nikon ND2, frame by frame. Each stage position is an image."""

import math
import threading
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.decoded import Stamp, recent, stamp
from rtm_core.images.location import Location, Part
from rtm_core.images.raster import Box, Calibration, Raster, box_shape, check_decodable, check_parts

FRAME = "CYXS"


@lru_cache(maxsize=8)
def _file(file: Stamp) -> tuple[Any, threading.Lock]:
    """Closed, but with the index of frames that it has read. One thread at a time may open it again."""
    with nd2.ND2File(file[0]) as opened:
        return opened, threading.Lock()


def list_parts(path: Path) -> list[Part]:
    file, lock = _file(stamp(path))
    with lock, file:
        check_parts(path, count := file.sizes.get("P", 1))
        points = [
            point for loop in file.experiment if loop.type == "XYPosLoop" for point in loop.parameters.points
        ]
    names = dict(enumerate(point.name for point in points))
    return [Part(Location(path, str(n)), names.get(n) or f"position {n + 1}") for n in range(count)]


def read_header(location: Location, indices: bool) -> Raster:
    path = location.path
    file, lock = _file(stamp(path))
    with lock, file:
        sizes, dtype = dict(file.sizes), file.dtype
        channels = [] if file.is_legacy else file.metadata.channels or []
        compressed = file.is_legacy or file.attributes.compressionType is not None
    loops = {axis: size for axis, size in sizes.items() if axis not in FRAME}
    frame = tuple(sizes.get(axis, 1) for axis in FRAME)
    if compressed:
        check_decodable(path, frame[1:3], frame[0] * frame[3])
    position = tuple(int(location.part) if axis == "P" else slice(None) for axis in loops)
    planes = {axis: size for axis, size in loops.items() if axis != "P"}
    # Colour is stored as blue, green, red.
    order = (..., slice(None, None, -1))

    def part(number: int, box: Box) -> Array:
        file, lock = _file(stamp(path))
        with lock, file:
            return np.array(file.read_frame(number).reshape(frame)[order][box])

    def read(level: int, box: Box) -> Array:
        numbers = np.arange(math.prod(loops.values())).reshape(tuple(loops.values()))[position][box[:-4]]
        parts = [
            recent((stamp(path), n), partial(part, n, ()))[box[-4:]] if compressed else part(n, box[-4:])
            for n in np.ravel(numbers).tolist()
        ]
        return np.reshape(parts, box_shape(box))

    return Raster(
        path,
        ((*planes.values(), *frame),),
        "".join(axis if axis in "TZ" else "Q" for axis in planes) + FRAME,
        dtype,
        read,
        channels=tuple(each.channel.name for each in channels),
        calibration=_calibration(channels[0].volume) if channels else Calibration(),
    )


def _calibration(volume: Any) -> Calibration:
    """An axis that was not calibrated has the size 1."""
    pairs = zip(volume.axesCalibration, volume.axesCalibrated, strict=True)
    width, height, depth = ((size if known else None, "µm") for size, known in pairs)
    return Calibration.of(height, width, depth)
