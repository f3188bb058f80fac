"""The planes in which objects are found together, and the blocks in which they are worked on."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.images.writing import Reader

Box = tuple[slice, ...]
"""Planes, rows and columns, counted from a volume's corner."""
WHOLE_VOXELS = 2**24
"""Larger volumes are cut into blocks. Splitting takes about 40 bytes for each voxel of a block."""
BLOCK = {2: (1, 3072, 3072), 3: (96, 512, 512)}
HALO = {2: 256, 3: 32}
"""By the number of dimensions, how many pixels beyond a block are seen when its objects are split."""


class Voxel(NamedTuple):
    sides: tuple[float, float, float]
    """Along Z, Y and X."""
    unit: str | None
    """None if the sides are in pixels."""


def voxel_of(source: ImageSource, solid: bool) -> Voxel:
    """A `solid` voxel has a physical size only if the planes' spacing is known too."""
    spacing = source.calibration.plane_spacing if solid else 1.0
    if source.pixel_size and source.unit and spacing:
        return Voxel((abs(spacing), *source.pixel_size), source.unit)
    return Voxel((1.0, 1.0, 1.0), None)


def plane_groups(plane_shape: tuple[int, ...], plane_axes: str) -> Array:
    """(V, Z) plane numbers. Planes along Z make one volume, and time points stay apart."""
    numbers = np.arange(math.prod(plane_shape)).reshape(plane_shape)
    if "Z" not in plane_axes:
        return numbers.reshape(-1, 1)
    along = np.moveaxis(numbers, plane_axes.index("Z"), -1)
    return along.reshape(-1, along.shape[-1])


class Block(NamedTuple):
    core: Box
    padded: Box

    @property
    def inner(self) -> Box:
        """Cuts the core from an array over the padded box."""
        return within(self.core, self.padded)


def within(box: Box, outer: Box) -> Box:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def corner(box: Box) -> Array:
    return np.array([side.start for side in box])


@dataclass(frozen=True)
class Volume:
    """A window of one plane, or of all the planes along Z at one time."""

    source: ImageSource
    time: int
    """Which of the image's `plane_groups` it is."""
    planes: tuple[int, ...]
    window: Window
    classes: Reader
    """The mask, with the painted pixels."""
    painted: Reader
    pixels: Reader
    """As `ImageSource.read`."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.planes), *self.window.shape

    @property
    def ndim(self) -> int:
        return 2 if len(self.planes) == 1 else 3

    @property
    def voxel(self) -> Voxel:
        return voxel_of(self.source, solid=self.ndim == 3)

    @property
    def z_step(self) -> float:
        """The distance between planes, in pixels."""
        depth, height, width = self.voxel.sides
        return depth / math.sqrt(height * width) if self.ndim == 3 else 1.0

    def blocks(self, halo: int | None = None) -> list[Block]:
        """In order, so that a block's neighbours towards the corner come before it."""
        sides = self.shape if math.prod(self.shape) <= WHOLE_VOXELS else BLOCK[self.ndim]
        wide = HALO[self.ndim]
        halos = [halo] * 3 if halo else [min(wide, math.ceil(wide / self.z_step) + 1), wide, wide]
        axes = []
        for length, side, margin in zip(self.shape, sides, halos, strict=True):
            cuts = np.linspace(0, length, math.ceil(length / side) + 1).astype(int).tolist()
            spans = itertools.pairwise(cuts)
            axes.append([(slice(a, b), slice(max(a - margin, 0), min(b + margin, length))) for a, b in spans])
        return [Block(*zip(*spans, strict=True)) for spans in itertools.product(*axes)]

    def places(self, box: Box) -> Iterator[tuple[int, Window]]:
        """The image's planes and windows that make up a box."""
        (planes, rows, columns), top, left = box, self.window.top, self.window.left
        window = Window(top + rows.start, left + columns.start, top + rows.stop, left + columns.stop)
        return ((plane, window) for plane in self.planes[planes])

    def read(self, reader: Reader, box: Box) -> Array:
        return np.stack([reader(*place) for place in self.places(box)])
