"""Which holes in a plane of a mask belong to its objects."""

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.objects.specks import FEWEST_PIXELS
from rtm_core.objects.sums import misfit, moments

LUMEN_MISFIT = 0.05
LUMEN_PIXELS = 20
"""A gap between touching objects has cusps, and a lumen is round. Below this size the two look alike."""
ELLIPSE_MISFIT = 0.015
"""Three discs around a gap have ten times this."""


def holes_of(mask: Array) -> tuple[Array, int]:
    """Number from 1 the false areas that do not reach the edge, with the crumbs in them. Some go unused."""
    parts, _ = _parts(mask, connectivity=8)
    crumbs = np.bincount(parts.ravel()) < FEWEST_PIXELS
    crumbs[0] = True
    holes, count = _parts(crumbs[parts])
    numbers = np.arange(count + 1, dtype=np.int32)
    numbers[holes[[0, -1]]] = numbers[holes[:, [0, -1]]] = 0
    return numbers[holes], count


def inner_holes(mask: Array, alike: Array) -> Array:
    """The holes that are no gaps between objects: round, mostly `alike`, or inside one clean ellipse."""
    holes, count = holes_of(mask)
    inside = holes > 0
    if not inside.any():
        return inside
    sizes, raggedness = _shapes(holes, count)
    inner = np.bincount(holes[inside & alike], minlength=count + 1) > sizes / 2
    inner |= (raggedness < LUMEN_MISFIT) & (sizes >= LUMEN_PIXELS)
    parts, count = _parts(mask | inside)
    inner[holes[inside][(_shapes(parts, count)[1] < ELLIPSE_MISFIT)[parts[inside]]]] = True
    return np.asarray(inner[holes] & inside)


def _parts(mask: Array, connectivity: int = 4) -> tuple[Array, int]:
    count, parts = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    return parts, count - 1


def _shapes(ids: Array, count: int) -> tuple[Array, Array]:
    """The size of each part of a plane, and its misfit as a share of that."""
    sums = moments(ids[None], count, np.zeros(3, np.int64))
    return sums[:, 0, 0], misfit(sums, 2) / np.maximum(sums[:, 0, 0], 1)


def close_holes(ids: Array) -> None:
    """Give each hole in a plane of ids to the object around it, if that is only one."""
    holes, count = holes_of(ids > 0)
    least, most = np.full(count + 1, ids.max()), np.zeros(count + 1, ids.dtype)
    for here, beside in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[:, :-1], np.s_[:, 1:])):
        rim = (holes[here] > 0) & (holes[beside] == 0)
        np.minimum.at(least, holes[here][rim], ids[beside][rim])
        np.maximum.at(most, holes[here][rim], ids[beside][rim])
    owners = np.where(least == most, most, 0)[holes]
    np.copyto(ids, owners, where=owners > 0)
