"""Which holes in a plane of a mask belong to its objects."""

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.objects.specks import FEWEST_PIXELS
from rtm_core.objects.sums import misfit, moments

LUMEN_MISFIT = 0.08
LUMEN_PIXELS = 60
"""A gap between touching objects has cusps, and a lumen is round. Below this size the two look alike."""


def holes_of(mask: Array) -> tuple[Array, int]:
    """Number from 1 the false areas that do not reach the edge, with the crumbs in them. Some go unused."""
    parts: Array = cv2.connectedComponents(mask.view(np.uint8), connectivity=8)[1]
    crumbs = np.bincount(parts.ravel()) < FEWEST_PIXELS
    crumbs[0] = True
    holes: Array
    count, holes = cv2.connectedComponents(crumbs[parts].view(np.uint8), connectivity=4)
    numbers = np.arange(count, dtype=np.int32)
    numbers[holes[[0, -1]]] = numbers[holes[:, [0, -1]]] = 0
    return numbers[holes], count - 1


def inner_holes(mask: Array, likeness: Array) -> Array:
    """The holes that are no gaps between objects, since they are round or look like the objects."""
    holes, count = holes_of(mask)
    inside = holes > 0
    sums = moments(holes[None], count, np.zeros(3, np.int64))
    sizes = sums[:, 0, 0]
    alike = np.bincount(holes[inside], likeness[inside], count + 1) > sizes / 2
    round = (misfit(sums, 2) < LUMEN_MISFIT * sizes) & (sizes >= LUMEN_PIXELS)
    return np.asarray((alike | round)[holes] & inside)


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
