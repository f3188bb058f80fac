"""NIfTI volumes, in the order of their voxels: i is the column, j the row and k the plane, as in ITK."""

from functools import partial
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from rtm_core.arrays import Array
from rtm_core.images.decoded import recent, stamp
from rtm_core.images.location import Location
from rtm_core.images.raster import Box, Calibration, Raster, box_shape, check_decodable, check_size


def read_header(location: Location, indices: bool) -> Raster:
    path = location.path
    image: Any = nibabel.load(path, mmap=False)
    voxels, stored = image.dataobj, image.get_data_dtype()
    shape = tuple(map(int, image.shape[::-1]))
    if zipped := path.suffix.lower() == ".gz":
        check_decodable(path, shape[-3:])
    else:
        check_size(path, voxels.offset + int(np.prod(shape, dtype=object)) * stored.itemsize)
    scaled = (voxels.slope, voxels.inter) != (1, 0)
    dtype = np.dtype(np.uint8 if stored.names else np.float32 if scaled else stored.newbyteorder("="))
    samples = len(stored.names or "1")

    def part(box: Box) -> Array:
        values = voxels[box[::-1]].T
        return (
            structured_to_unstructured(values)
            if stored.names
            else values.astype(dtype, copy=False)[..., None]
        )

    def read(level: int, box: Box) -> Array:
        if not zipped:
            return part(box[:-1])[..., box[-1]]
        # Reaching a plane means unzipping all before it, so a whole volume is kept.
        outer, inner = box[:-4], box[-4:]
        whole = partial(part, (*outer, *[slice(None)] * (len(inner) - 1)))
        return recent((stamp(path), repr(outer)), whole)[(*[slice(None)] * len(outer), *inner)].reshape(
            box_shape(box)
        )

    unit = image.header.get_xyzt_units()[0]
    width, height, depth = ((f"{size:.6g}", unit) for size in image.header["pixdim"][1:4])
    return Raster(
        path,
        ((*shape, samples),),
        "QQCTZYX"[-len(shape) :] + "S",
        dtype,
        read,
        alpha=samples == 4,
        calibration=Calibration.of(height, width, depth if len(shape) > 2 else (None, None)),
    )
