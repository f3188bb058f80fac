"""The basins of a height map, from which objects are put together, and the depth of a mask."""

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.compiled import compiled


def depth(mask: Array, z_step: float) -> Array:
    """(Z, H, W) float32 distance to the nearest false voxel, in pixels. Planes are `z_step` pixels apart."""
    flat = np.empty(mask.shape, np.float32)
    for plane, out in zip(mask, flat, strict=True):
        cv2.distanceTransform(plane.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE, out)
    np.minimum(flat, max(mask.shape[1:]), out=flat)  # A plane may be all true.
    return flat if len(mask) == 1 else _across_planes(flat, z_step)


@compiled()
def _across_planes(flat: Array, z_step: float) -> Array:
    result = flat**2
    for z in range(len(flat)):
        best = result[z].ravel()
        for away in range(1, len(flat)):
            gap = np.float32((away * z_step) ** 2)
            if gap >= best.max():
                break
            for other in (z - away, z + away):
                if 0 <= other < len(flat):
                    theirs = flat[other].ravel()
                    for i in range(len(best)):
                        best[i] = min(best[i], theirs[i] * theirs[i] + gap)
    return np.sqrt(result, result)


@compiled()
def basins(height: Array, mask: Array) -> tuple[Array, int]:
    """Number a volume's true voxels from 1 by the summit that they reach, climbing from side to side.

    It is a watershed without a queue, which scikit-image's needs and which makes that 20 times slower.
    """
    planes, rows, columns = mask.shape
    heights, inside = height.ravel(), mask.ravel()
    ids = np.zeros(mask.size, np.int32)  # Until a voxel has its number: minus the voxel above it, less one.
    count = 0
    for z in range(planes):
        for y in range(rows):
            for x in range(columns):
                here = best = (z * rows + y) * columns + x
                if not inside[here]:
                    continue
                for step, at, length in ((1, x, columns), (columns, y, rows), (rows * columns, z, planes)):
                    for other, exists in ((here - step, at > 0), (here + step, at < length - 1)):
                        if exists and inside[other] and (heights[other], other) > (heights[best], best):
                            best = other
                count += best == here
                ids[here] = count if best == here else -best - 1
    for start in range(len(ids)):
        end = start
        while ids[end] < 0:
            end = -ids[end] - 1
        while ids[start] < 0:
            ids[start], start = ids[end], -ids[start] - 1
    return ids.reshape(mask.shape), count
