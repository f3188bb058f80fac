"""Telling an image with another bit depth or baseline from one that is just dim or bright.

A dim field keeps its camera's baseline and noise. Another bit depth multiplies the brightness, the noise and
the contrast alike, and another baseline moves all the values together.
"""

import math
from collections.abc import Sequence
from statistics import median_high
from typing import Literal, Self, get_args

from rtm_core.settings import Settings

Span = tuple[float, float]
DEPTH_RATIO = 4
"""Of the whites of successive bit depths. Closer than this, two figures do not tell depths apart."""
SAME_RATIO = 2
"""Two noise or black levels within this factor are those of one camera."""
MARGIN = 1 / 8
"""Levels within this share of an image's contrast are the same: models shrug off such a difference."""
NOISE_SPAN = 10
"""Pure noise spans about eight of its median steps, outliers aside."""


class Levels(Settings):
    """The stored values of one channel of one image."""

    low: float
    high: float
    dark: float
    """The value that a twentieth of the pixels are below."""
    median: float
    noise: float
    """The median step between neighbouring pixels."""

    @property
    def contrast(self) -> float:
        return self.high - self.low

    @property
    def blank(self) -> bool:
        return self.contrast <= NOISE_SPAN * self.noise

    @property
    def has_background(self) -> bool:
        """Whether most pixels crowd at the dark end."""
        return self.median - self.low < self.contrast / 4

    @property
    def brightness(self) -> float:
        """Where the background was subtracted, the median is chance, and the noise stands for it."""
        return max(abs(self.median), self.noise)


class Usual(Settings):
    """The levels of the images that a range was chosen for."""

    typical: Levels
    extent: Span
    """The lowest and the highest value of any of them."""
    anchor: Literal["dark", "low", "high"]
    """The level that varies least among them: a dark background, a black level, or the white of a slide."""
    anchors: Span | None
    """Its lowest and highest, if most images share it. Heights and temperatures have no such level."""

    @classmethod
    def of(cls, images: Sequence[Levels]) -> Self:
        values = {name: [getattr(one, name) for one in images] for name in Levels.model_fields}
        typical = Levels(**{name: median_high(own) for name, own in values.items()})
        # Differences within the noise are ties, which go to the level that is measured best.
        names = get_args(cls.model_fields["anchor"].annotation)
        anchor = min(names, key=lambda name: max(max(values[name]) - min(values[name]), typical.noise))
        own = values[anchor]
        sharing = sum(abs(one - getattr(typical, anchor)) <= MARGIN * typical.contrast for one in own)
        return cls(
            typical=typical,
            extent=(min(values["low"]), max(values["high"])),
            anchor=anchor,
            anchors=(min(own), max(own)) if 2 * sharing > len(images) else None,
        )

    def offset(self, image: Levels, clipped: bool) -> float:
        """How far the image's baseline has moved, or 0. A field full of bright things has not moved it."""
        typical, margin = self.typical, MARGIN * self.typical.contrast
        moves = {
            name: getattr(image, name) - getattr(typical, name)
            for name in (self.anchor, "low", "median", "high")
        }
        offset = moves[self.anchor]
        if self.anchors is None or not _alike(image.noise, typical.noise, SAME_RATIO):
            return 0
        if self.anchors[0] - margin <= getattr(image, self.anchor) <= self.anchors[1] + margin:
            return 0
        others = (moves["median"], moves["low" if self.anchor == "high" else "high"])
        together = any(abs(move - offset) < abs(offset) / 2 for move in others)
        whole = _alike(image.contrast, typical.contrast, SAME_RATIO) and image.high > self.extent[1] + margin
        # Faint things on a raised background stay within the extent, but the background is still there.
        lifted = image.has_background and all(abs(moves[n] - offset) <= margin for n in ("low", "median"))
        brighter = not image.blank and (whole or lifted)
        beyond = brighter if offset > 0 else image.low < self.extent[0] - margin
        return offset if clipped or (together and beyond) else 0

    def gain(self, image: Levels, gains: Sequence[float], tolerance: float = DEPTH_RATIO) -> float | None:
        """The one of these factors that best explains the image's brightness and noise, if any does."""
        signs = self._signs(image)[:2]
        return self._best(
            image, [g for g in gains if all(_alike(own, g * usual, tolerance) for own, usual in signs)]
        )

    def sure_gain(self, image: Levels, gains: Sequence[float]) -> float | None:
        """As `gain`, for an image that could well be what it seems: every sign must speak against that."""
        if image.low > image.noise and _alike(image.low, self.typical.low, SAME_RATIO):
            return None  # It has the same camera's black level.
        signs = self._signs(image)
        if any(own and _alike(own, usual, DEPTH_RATIO) for own, usual in signs):
            return None
        return self._best(
            image, [g for g in gains if _alike(image.contrast, g * self.typical.contrast, DEPTH_RATIO)]
        )

    def _signs(self, image: Levels) -> list[tuple[float, float]]:
        """The figures that a bit depth multiplies: the image's, and the typical one."""
        return [(getattr(image, n), getattr(self.typical, n)) for n in ("brightness", "noise", "contrast")]

    def _best(self, image: Levels, gains: Sequence[float]) -> float | None:
        ratios = [own / usual for own, usual in self._signs(image) if own and usual]
        return min(gains, key=lambda g: sum(abs(math.log(ratio / g)) for ratio in ratios), default=None)


def _alike(a: float, b: float, ratio: float) -> bool:
    return a <= ratio * b and b <= ratio * a
