"""The objects of a volume: found block by block, made whole, rid of specks, corrected and measured."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.objects.corrections import correct
from rtm_core.objects.counting import counted_objects
from rtm_core.objects.measures import measure
from rtm_core.objects.pieces import Pieces
from rtm_core.objects.settings import ClassSettings, Correction
from rtm_core.objects.specks import are_specks
from rtm_core.objects.sums import gathered
from rtm_core.objects.volume import Block, Box, Volume
from rtm_core.progress import Progress, silent

if TYPE_CHECKING:
    from rtm_core.objects.connected import Object

HELD_OUTLINES = 50_000
"""Outlines come in the order of the ids, in batches of this many."""


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects of one plane, or of one volume, numbered on from `first`."""

    volume: Volume
    classes: Array
    """(N,) the class of each."""
    _store: Any
    _numbers: Array
    """For each piece in the store, its object from 1, or 0."""
    first: int = 1
    progress: Progress = field(default=silent, repr=False)

    def __len__(self) -> int:
        return len(self.classes)

    def ids(self, plane: int, window: Window | None = None) -> Array:
        """(H, W) uint32 over one of `volume.planes`, 0 outside the objects."""
        numbers = self._plane(plane, window or self.volume.window)
        return np.where(numbers > 0, numbers + np.uint32(self.first - 1), numbers)

    @cached_property
    def table(self) -> Array:
        """A structured array with a row for each object, whose fields are the columns of objects.csv."""
        rows = measure(self.volume, self._read, self.classes, self.progress)
        rows["object"] += self.first - 1
        return rows

    def outlines(self, plane: int) -> Iterator[tuple[int, "Object"]]:
        """The id of each object that a plane cuts, with its class, pixels and polygons in that plane.

        Their coordinates count from the corner of `volume.window`.
        """
        from rtm_core.objects.connected import find_objects

        whole = Window.whole(self.volume.window.shape)
        index = self.volume.planes.index(plane)
        lacking = np.zeros(len(self) + 1, np.int64)

        def read(window: Window) -> Array:
            return self._numbers[self._store[(index, *window.slices)]]

        for window in whole.split(4096):
            lacking += np.bincount(read(window).ravel(), minlength=len(lacking))
        parts: dict[int, list[Object]] = defaultdict(list)

        def finished() -> Iterator[tuple[int, "Object"]]:
            for number in sorted(number for number in parts if not lacking[number]):
                item, *others = parts.pop(number)
                for other in others:
                    item.absorb(other)
                yield number + self.first - 1, replace(item, value=int(self.classes[number - 1]))

        for count, part in enumerate(find_objects(read, whole.shape, outlined=True), 1):
            parts[part.value].append(part)
            lacking[part.value] -= part.pixels
            if count % HELD_OUTLINES == 0:
                yield from finished()
        yield from finished()

    def without_smaller(self, pixels: int) -> "Objects":
        """The objects of at least this size, numbered anew."""
        if pixels <= 1:
            return self
        kept = self.table["pixels"] >= pixels
        numbers = np.append(0, np.cumsum(kept) * kept).astype(np.uint32)
        return replace(self, classes=self.classes[kept], _numbers=numbers[self._numbers])

    def cleaned(self, plane: int, window: Window, counted: Iterable[int]) -> Array:
        """The mask with the holes closed, and with the nearest other class in place of the specks."""
        mask, numbers = self.volume.classes(plane, window), self._plane(plane, window)
        ours = np.isin(mask, list(counted))
        result = np.where(numbers > 0, np.append(0, self.classes).astype(mask.dtype)[numbers], mask)
        if (specks := ours & (numbers == 0)).any():
            others = np.append(0, mask[~ours]).astype(mask.dtype)
            if (others[1:] == others[-1]).all():
                result[specks] = others[-1]
            else:
                result[specks] = others[_nearest(ours)[specks]]
        return result

    def _plane(self, plane: int, window: Window) -> Array:
        place = self.volume.planes.index(plane), *window.relative_to(self.volume.window).slices
        return self._numbers[self._store[place]]

    def _read(self, box: Box) -> Array:
        return self._numbers[self._store[box]]


def find(
    volume: Volume,
    wanted: Mapping[int, ClassSettings],
    store: Any,
    corrections: Iterable[Correction] = (),
    progress: Progress = silent,
) -> Objects:
    """The objects of these classes, which are either all counted or all taken as their connected parts.

    `store` is an empty array of the volume's shape and of uint32, which the result keeps.
    """
    pieces, counted = Pieces(store), any(settings.count for settings in wanted.values())
    label = partial(counted_objects if counted else _connected_parts, volume, wanted)
    for done, block in enumerate(blocks := volume.blocks(halo=None if counted else 1)):
        progress("Finding objects", done, len(blocks))
        said = (volume.read(reader, block.core) for reader in (volume.classes, volume.painted))
        pieces.add(block, *label(block), *said)
    pieces.unite()
    _drop_specks(pieces, wanted, volume.ndim)
    if counted and len(wanted) > 1:
        for block in volume.blocks(halo=1):
            _absorb_specks(pieces, block.core)
    correct(pieces, volume, corrections if counted else ())
    _, members, numbers = np.unique(pieces.owners, return_index=True, return_inverse=True)
    return Objects(volume, pieces.classes[members[1:]], store, numbers.astype(np.uint32), progress=progress)


def _connected_parts(
    volume: Volume, wanted: Mapping[int, ClassSettings], block: Block
) -> tuple[Array, Array]:
    from skimage.measure import label

    mask = volume.read(volume.classes, block.padded)
    ids, count = label(mask * np.isin(mask, list(wanted)), connectivity=1, return_num=True)
    classes = np.zeros(count + 1, np.int64)
    classes[ids] = mask
    return ids.astype(np.int32), classes


def _drop_specks(pieces: Pieces, wanted: Mapping[int, ClassSettings], ndim: int) -> None:
    """What holds a painted pixel is no speck."""
    count = pieces.owners.max() + 1
    sums, sizes, kept = (
        gathered(values, pieces.owners, count)
        for values in (pieces.moments, pieces.predicted, pieces.painted)
    )
    classes = np.zeros(count, np.int64)
    classes[pieces.owners] = pieces.classes
    for id, settings in wanted.items():
        own = classes == id
        kept[own] |= ~are_specks(sums[own], sizes[own], settings, ndim)
    pieces.owners *= kept[pieces.owners]


def _absorb_specks(pieces: Pieces, box: Box) -> None:
    """Where the nearest other class is counted too, a speck becomes part of that object, not a hole in it."""
    for plane in range(box[0].start, box[0].stop):
        stored = pieces.store[(plane, *box[1:])]
        specks, classes = (stored > 0) & (pieces.owners[stored] == 0), pieces.classes[stored]
        for id in np.unique(classes[specks]).tolist():
            passed, own = specks | (classes == id), specks & (classes == id)
            heirs = np.append(np.uint32(0), stored[~passed]).take(_nearest(passed)[own], mode="clip")
            np.minimum.at(pieces.bounds, heirs, pieces.bounds[stored[own]])
            stored[own] = heirs
        pieces.store[(plane, *box[1:])] = stored


def _nearest(mask: Array) -> Array:
    """For each pixel, the nearest one outside a mask, numbered from 1 row by row."""
    return cv2.distanceTransformWithLabels(
        mask.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
