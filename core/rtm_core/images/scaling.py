"""How one image's values are read. That depends on the image and on the ranges, and on no other image."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.intensity import (
    FIXED,
    UNSIGNED,
    Profile,
    Range,
    Ranges,
    holds,
    profile,
    range_keys,
    shared_ranges,
)
from rtm_core.images.levels import Span
from rtm_core.images.planes import Planes


@dataclass(frozen=True)
class Scale:
    """How the values of one image are read, in every plane and window."""

    spans: Array
    """(channels, 2): the stored values that read as 0 and as 1."""
    eight_bit: bool = False
    """Whether to round to 256 levels, which undoes the rounding of a conversion from 8 bits."""
    clipped: frozenset[int] = frozenset()
    """The channels in which most pixels lie outside the span."""
    adjustment: str | None = None
    """What was assumed in order to bring the image to the ranges, in a few words."""

    def apply(self, pixels: Array, channels: list[int]) -> Array:
        """float32 from 0 to 1, for pixels that hold these channels."""
        if pixels.dtype == np.uint8 and (self.spans == FIXED["uint8"]).all():
            return np.divide(pixels, 255, dtype=np.float32, order="C")
        low, high = self.spans[channels].T.astype(np.result_type(pixels.dtype, np.float32))
        values = ((np.clip(pixels, low, high) - low) / (high - low)).astype(np.float32, order="C")
        return np.rint(values * 255) / 255 if self.eight_bit else values


def scale_of(planes: Planes, ranges: Mapping[str, Range]) -> Scale:
    keys = range_keys(planes)
    fixed = FIXED.get(planes.raster.dtype.name)
    references = {key: each for key in keys if (each := _reference(key, ranges))}
    if fixed and not any(each.usual for each in references.values()):
        return _alike(keys, fixed)
    if (found := profile(planes)) is None:
        return _alike(keys, (0, 1))
    if fixed:
        found = replace(found, picture=fixed, step=0)
    scale = _matched(found, references, ranges) or _unmatched(found, ranges)
    outside = (not holds(span, (m, m)) for span, m in zip(scale.spans, found.medians, strict=True))
    return replace(scale, clipped=frozenset(channel for channel, out in enumerate(outside) if out))


def _alike(
    keys: tuple[str, ...], span: Span, eight_bit: bool = False, adjustment: str | None = None
) -> Scale:
    return Scale(np.array([span] * len(keys)), eight_bit, adjustment=adjustment)


def _reference(key: str, ranges: Mapping[str, Range]) -> Range | None:
    """The range of this number type, or else of the same channel in another."""
    channel = key.partition("/")[2]
    others = (each for other, each in ranges.items() if other.partition("/")[2] == channel and each.usual)
    return ranges.get(key) or next(others, None)


def _matched(found: Profile, references: Ranges, ranges: Mapping[str, Range]) -> Scale | None:
    """The ranges, moved or multiplied to where the image's levels are. None if no such change is evident."""
    if len(references) < len(found.levels) or not all(each.usual for each in references.values()):
        return None
    spans = np.array([references[key].span for key in found.keys])
    first = references[found.keys[0]]
    converted = found.is_converted(first)
    if converted and first.of_pictures:
        return None
    offsets = {key: 0 if converted else each.offset(found, key) for key, each in references.items()}
    if any(offsets.values()):
        moves = np.array([offsets[key] for key in found.keys])
        return Scale(spans + moves[:, None], adjustment=f"baseline {max(moves, key=abs):+.4g}")
    gains = [each.gain(found, key, key in ranges, converted) for key, each in references.items()]
    # A bit depth is that of the whole file, so half of the channels have to show it.
    depths = Counter(round(math.log2(gain)) for gain in gains if gain)
    if not depths or 2 * max(depths.values()) < len(gains):
        return None
    depth = max(depths, key=lambda depth: (depths[depth], -abs(depth)))
    gain = next(gain for gain in gains if gain and round(math.log2(gain)) == depth)
    if not depth and found.keys[0] in ranges:
        return None
    return Scale(spans * gain, adjustment=f"values × {1 / gain:.3g}" if depth else None)


def _unmatched(found: Profile, ranges: Mapping[str, Range]) -> Scale:
    """As a picture, with its number type's ranges, or else as a collection of one."""
    keys, shared = found.keys, ranges.get(found.keys[0])
    camera = _reference(keys[0], ranges)
    if found.picture and (camera is None or found.is_converted(camera) or found.picture == camera.span):
        return _alike(keys, found.picture, eight_bit=True)
    if shared and keys[0].endswith("/picture") and (own := found.other_depth(shared)):
        return _alike(keys, own, adjustment=f"white at {own[1]:g}")
    if not ranges and found.step == 1 < found.high and holds(UNSIGNED[0], (found.low, found.high)):
        return _alike(keys, UNSIGNED[0])  # A faint image among 8-bit ones stays faint.
    ranges = shared_ranges([replace(found, picture=None)], ranges)
    return Scale(np.array([ranges[key].span for key in keys]))
