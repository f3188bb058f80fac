"""How an image's contrast is shared among sizes of detail, which tells how large the things in it are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window

CROP = 2048
"""The side of what is looked at. A slide is looked at in several places."""
_MOST_CROPS = 3
"""Along one side."""
_SMALLEST_LEVEL = 12
_STRONG = 0.8
"""Of the strongest octave's contrast: an octave with this much holds things that matter."""
_RESOLVED = 3
"""The octave in which things of about 20 pixels lie, which is the size that the features suit."""


@dataclass(frozen=True)
class Detail:
    """Octave i holds what is about 2^(i + 1) pixels wide. Octave 0 is mostly noise and sharpening."""

    octaves: tuple[float, ...]
    """The root mean square of each level of a Laplacian pyramid, as a share of the highest."""

    @classmethod
    def of(cls, source: ImageSource) -> Self:
        """Of the middle plane. An image of one shade has no octaves."""
        spans = []
        for length in source.shape:
            count, side = min(max(length // (2 * CROP), 1), _MOST_CROPS), min(length, CROP)
            starts = ((length - side) * (2 * index + 1) // (2 * count) for index in range(count))
            spans.append([(start, start + side) for start in starts])
        windows = (Window(top, left, bottom, right) for (top, bottom), (left, right) in product(*spans))
        energies = sum(_energies(source.read(source.planes // 2, window)) for window in windows)
        return cls._scaled(np.sqrt(energies))

    @classmethod
    def typical(cls, details: Sequence[Self]) -> Self:
        if not (known := [detail.octaves for detail in details if detail.octaves]):
            return cls(())
        count = min(map(len, known))
        return cls._scaled(np.median([octaves[:count] for octaves in known], axis=0))

    @classmethod
    def _scaled(cls, contrasts: Array) -> Self:
        strongest = contrasts[1:].max(initial=0)
        return cls(tuple((contrasts / strongest).round(4).tolist()) if strongest > 1e-5 else ())

    def _at(self, octave: float) -> float:
        return float(np.interp(octave, range(len(self.octaves)), self.octaves))

    @property
    def _strongest(self) -> int:
        return 1 + int(np.argmax(self.octaves[1:]))

    @property
    def _is_soft(self) -> bool:
        """Whether fine detail is faint. Tissue and land seen from above are as busy at every size."""
        return len(self.octaves) > 5 and self.octaves[1] < self.octaves[5] / 2

    def shows_large_subject(self, shrink: float) -> bool:
        """Whether the image, made `shrink` times smaller, loses nothing strong and its things stay large."""
        if not self._is_soft:
            return False
        lost = math.log2(shrink)
        large = self._strongest >= min(lost + _RESOLVED - 0.5, len(self.octaves) - 1)
        return large and self._at(lost + 0.5) < _STRONG

    @property
    def is_field(self) -> bool:
        """Whether it plainly holds many small things and nothing large."""
        return bool(self.octaves) and self.octaves[-1] < 0.4

    def spare_resolution(self) -> float:
        """How many times smaller the image can be made before its things are small; 1 if under twice."""
        if not self._is_soft:
            return 1
        middle = np.average(range(len(self.octaves)), weights=np.square(self.octaves))
        finest_strong = next(i for i, contrast in enumerate(self.octaves) if i and contrast >= _STRONG)
        spare = min(float(middle) - _RESOLVED, finest_strong - 1)
        return 2 ** (round(2 * spare) / 2) if spare >= 0.9 else 1

    def is_zoom_of(self, usual: "Detail", zoom: float) -> bool:
        """Whether this is more like the usual image with things `zoom` times as wide than like it as it is.

        Land and tissue look much the same at every size, so that takes clear evidence: edges that are twice
        as soft or as sharp, or a far better match of the octaves.
        """
        as_it_is, zoomed = usual._mismatch(self, 1), usual._mismatch(self, zoom)
        if math.inf in (as_it_is, zoomed):
            return False
        softer = [self._rise(octave) - usual._rise(octave) for octave in (0, 1)]
        if (max(softer) if zoom > 1 else -min(softer)) > 0.9:
            return zoomed < 2 * as_it_is + 0.1
        return as_it_is > max(3 * zoomed, 1 / 3)

    def _rise(self, octave: int) -> float:
        return math.log2((self._at(octave + 2) + 1e-3) / (self._at(octave) + 1e-3))

    def _mismatch(self, other: "Detail", zoom: float) -> float:
        """How unlike this `other` is, if its things are `zoom` times as wide. Infinite if that is unknown."""
        shift = math.log2(zoom)
        octaves = np.arange(1 + max(-shift, 0), min(len(self.octaves), len(other.octaves) - shift) - 0.5)[:4]
        if len(octaves) < 2:
            return math.inf
        ratios = [(self._at(octave) + 1e-3) / (other._at(octave + shift) + 1e-3) for octave in octaves]
        return float(np.log2(ratios).std())


def _energies(pixels: Array) -> Array:
    import cv2

    level = pixels @ np.full(pixels.shape[2], 1 / pixels.shape[2], np.float32)
    if (missing := np.isnan(level)).any():
        level[missing] = 0 if missing.all() else np.median(level[~missing])
    energies = []
    while min(level.shape) >= _SMALLEST_LEVEL:
        coarser = cv2.pyrDown(level)
        energies.append(np.square(level - cv2.pyrUp(coarser, dstsize=level.shape[::-1])).mean())
        level = coarser
    return np.array(energies, np.float64)
