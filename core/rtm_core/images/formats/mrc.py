"""MRC and CCP4 maps, tomograms and tilt series."""

import gzip
import math
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.decoded import recent, stamp
from rtm_core.images.location import Location
from rtm_core.images.raster import Box, Calibration, Raster, check_decodable, check_size

IMOD_STAMP = 1146047817

# It warns of each stamp that a file lacks. Real damage is reported as an error that names the file.
warnings.filterwarnings("ignore", module="mrcfile")


def read_header(location: Location, indices: bool) -> Raster:
    path = location.path
    # Permissive, since many instruments leave out the stamps that the standard asks for.
    with mrcfile.open(path, permissive=True, header_only=True) as file:
        header = file.header
    shape = tuple(map(int, mrcfile.utils.data_shape_from_header(header)))
    dtype = mrcfile.utils.data_dtype_from_header(header)
    # IMOD's bytes are unsigned unless its flags say otherwise.
    imod, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, offset=152)
    if dtype == np.int8 and imod == IMOD_STAMP and not flags & 1:
        dtype = np.dtype(np.uint8)
    offset = header.nbytes + int(header.nsymbt)
    if zipped := path.suffix.lower() == ".gz":
        check_decodable(path, shape)
    else:
        check_size(path, offset + math.prod(shape) * dtype.itemsize)
    # Half floats overflow in sums.
    plain = np.dtype(np.float32) if dtype.kind == "f" else dtype.newbyteorder("=")

    def read(level: int, box: Box) -> Array:
        if zipped:
            return recent(stamp(path), partial(_unzipped, path, offset, shape, dtype))[box].astype(plain)
        return np.array(np.memmap(path, dtype, "r", offset, shape)[box], plain)

    return Raster(path, (shape,), "TZYX"[-len(shape) :], plain, read, calibration=_calibration(header))


def _unzipped(path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    with gzip.open(path) as file:
        file.seek(offset)
        return np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def _calibration(header: Any) -> Calibration:
    """Programs that know no size write 1 Å. A tilt series (space group 0) has no spacing."""
    counts = (int(header.mx), int(header.my), int(header.mz))
    cell = [
        float(f"{length / n:.6g}") if n else 0 for length, n in zip(header.cella.item(), counts, strict=True)
    ]
    order = [int(header.mapc), int(header.mapr), int(header.maps)]
    width, height, depth = (cell[axis - 1] for axis in (order if sorted(order) == [1, 2, 3] else (1, 2, 3)))
    if width == height == 1:
        return Calibration()
    return Calibration.of(
        (height, "Å"), (width, "Å"), (depth if header.ispg or depth == width else None, "Å")
    )
