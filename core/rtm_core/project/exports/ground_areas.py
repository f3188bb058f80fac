"""The area of each class on a map, whose pixels cover more ground in one place than in another."""

from collections import Counter

import numpy as np

from rtm_core.images.source import ImageSource
from rtm_core.images.writing import Reader, windows


def ground_areas(source: ImageSource, read: Reader) -> tuple[dict[int, float], ...]:
    """Per plane, the area of each id that `read` gives. Empty if all pixels have the same area."""
    if not source.calibration.ground_areas:
        return ()
    planes = [Counter[int]() for _ in range(source.planes)]
    for window in windows(source.shape):
        areas = np.ravel(source.calibration.ground_areas(*np.ogrid[window.slices]))
        for plane, totals in enumerate(planes):
            totals.update(dict(enumerate(np.bincount(read(plane, window).ravel(), areas).tolist())))
    return tuple(map(dict, planes))
