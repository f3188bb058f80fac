"""Cutting and joining objects along the lines that the user drew."""

import itertools
import math
from collections.abc import Iterable

import numpy as np
from scipy import ndimage
from skimage.draw import line

from rtm_core.arrays import Array
from rtm_core.objects.pieces import Pieces
from rtm_core.objects.settings import Correction
from rtm_core.objects.volume import Volume, corner

SLIVER = 0.05
"""A cut that grazes an object makes no new one of less than this share."""
STRIP = 0.2
"""Nor does one beside a border that a later model draws by itself, if it leaves less than this between."""
LARGEST_CUT = 2**26
"""An object whose box has more pixels in a plane is not cut, since it would not fit in memory."""


def correct(pieces: Pieces, volume: Volume, corrections: Iterable[Correction]) -> None:
    """Make the corrections that lie in the volume, in the order drawn."""
    for correction in corrections:
        if correction.plane not in volume.planes:
            continue
        path = _path(np.subtract(correction.points, (volume.window.top, volume.window.left)))
        rows, columns = _inside(path, volume.window.shape)
        under = pieces.store[np.full(len(rows), volume.planes.index(correction.plane)), rows, columns]
        under = under[pieces.owners[under] > 0]
        if correction.action == "cut":
            for owner in np.unique(pieces.owners[under]).tolist():
                _cut(pieces, owner, path)
        elif len(under):
            owners = pieces.owners[under[pieces.classes[under] == pieces.classes[under[0]]]]
            for owner in np.unique(owners).tolist():
                pieces.hand_over(owner, owners.min())


def _cut(pieces: Pieces, owner: int, path: Array) -> None:
    """In a volume, the cut goes straight down through all of the object's planes."""
    planes, *tight = pieces.box(owner)
    window = [
        slice(max(side.start - 1, 0), min(side.stop + 1, length))
        for side, length in zip(tight, pieces.store.shape[1:], strict=True)
    ]
    shape = tuple(side.stop - side.start for side in window)
    if math.prod(shape) > LARGEST_CUT:
        return
    places = [(plane, *window) for plane in range(planes.start, planes.stop)]
    shadow, border = np.zeros(shape, bool), np.zeros(shape, bool)
    is_other = (pieces.owners > 0) & (pieces.classes == pieces.classes[pieces.owners == owner][0])
    for place in places:
        stored = pieces.store[place]
        own = pieces.owners[stored] == owner
        shadow |= own
        border |= own & ndimage.binary_dilation(is_other[stored] & ~own)
    sides = _sides(shadow, path - corner(tuple(window)))
    if sides is None or _redraws(sides * shadow, border):
        return
    numbers = np.array([0, *(pieces.branch(owner) for _ in range(sides.max()))], np.uint32)
    for place in places:
        stored = pieces.store[place]
        pieces.store[place] = np.where(pieces.owners[stored] == owner, numbers[sides], stored)
    pieces.hand_over(owner, 0)


def _redraws(sides: Array, border: Array) -> bool:
    """Whether all that a cut takes off is a strip along the object's `border` with its neighbours."""
    sizes = np.bincount(sides.ravel())[1:]
    rest = sides == sizes.argmax() + 1
    strip = (sides > 0) & ~rest
    length = (strip & ndimage.binary_dilation(rest)).sum()
    return bool(strip.sum() < STRIP * sizes.sum() and 0 < length <= 2 * (strip & border).sum())


def _sides(shadow: Array, path: Array) -> Array | None:
    """Numbers from 1 for the parts into which a line cuts a mask, or None if it stays whole.

    A line that stops short goes straight on, since the outline moves with each model, unless most of that
    cut would be guessed: then the line has merely run on into a neighbour.
    """
    drawn = np.zeros_like(shadow)
    drawn[_inside(path, shadow.shape)] = True
    guessed = np.zeros_like(shadow)
    for end, inner in ((path[0], path[len(path) // 3]), (path[-1], path[-1 - len(path) // 3])):
        onward = _path(np.array([end, end + 3 * (end - inner)]))
        within = np.zeros(len(onward) + 1, bool)
        within[:-1][_is_inside(onward, shadow.shape)] = shadow[_inside(onward, shadow.shape)]
        guessed[tuple(onward[: within.argmin()].T)] = True
    if (guessed & ~drawn).sum() <= (drawn & shadow).sum():
        drawn |= guessed
    sides = ndimage.label(~drawn)[0] * shadow
    if len(np.unique(sides[sides > 0])) < 2:  # The line does not cross the whole box.
        sides = ndimage.label(shadow & ~drawn)[0]
        if sides.max() <= ndimage.label(shadow)[1]:
            return None
    large = np.bincount(sides.ravel()) >= SLIVER * shadow.sum()
    large[0] = False
    if large.sum() < 2:
        return None
    sides = (np.cumsum(large) * large)[sides]
    return sides[tuple(ndimage.distance_transform_edt(sides == 0, None, False, True))]


def _path(points: Array) -> Array:
    """(N, 2) pixels along straight lines between the points."""
    return np.concatenate([np.transpose(line(*a, *b)) for a, b in itertools.pairwise(points.tolist())])


def _is_inside(path: Array, shape: tuple[int, ...]) -> Array:
    return np.asarray(((path >= 0) & (path < shape)).all(1))


def _inside(path: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    return tuple(path[_is_inside(path, shape)].T)
