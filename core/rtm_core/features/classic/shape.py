"""The outline of each region, as a histogram of its Freeman chain code."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.compiled import compiled

_DOWN = np.array([0, -1, -1, -1, 0, 1, 1, 1])
_RIGHT = np.array([1, 1, 0, -1, -1, -1, 0, 1])
"""The step of each code: 0 is east, and the codes turn anticlockwise."""


def chain_codes(regions: Array, count: int) -> Array:
    """(R, 8) the steps in each direction on an anticlockwise walk around each region."""
    return _walk(np.pad(regions, 1, constant_values=-1), count)


@compiled()
def _walk(regions: Array, count: int) -> Array:
    codes, seen = np.zeros((count, 8), np.int32), np.zeros(count, np.bool_)
    for top in range(regions.shape[0]):
        for left in range(regions.shape[1]):
            region = regions[top, left]
            if region < 0 or seen[region]:
                continue
            seen[region] = True
            y, x = top, left
            code = first = _next_code(regions, y, x, 7)
            while code >= 0:
                codes[region, code] += 1
                y, x = y + _DOWN[code], x + _RIGHT[code]
                code = _next_code(regions, y, x, code)
                if y == top and x == left and code == first:
                    break
    return codes


@compiled()
def _next_code(regions: Array, y: int, x: int, last: int) -> int:
    """The step along the outline after `last`; −1 from a region of one pixel."""
    for turn in range(8):
        code = (last + 7 - last % 2 + turn) % 8
        if regions[y + _DOWN[code], x + _RIGHT[code]] == regions[y, x]:
            return code
    return -1
