"""Which stored values become 0 and 1.

1. An 8-bit picture reads as value / 255, also when it was converted to a wider type.
2. Other images share one range for each channel and number type, across the collection.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.planes import Planes
from rtm_core.images.window import Window
from rtm_core.numerics import spread
from rtm_core.settings import Settings

Span = tuple[float, float]
FIXED: dict[str, Span] = {"bool": (0, 1), "uint8": (0, 255), "int8": (-128, 127)}
UNSIGNED = [(0.0, 2.0**bits - 1) for bits in (8, 10, 12, 14, 16)]
SIGNED = [(-(2.0 ** (bits - 1)), 2.0 ** (bits - 1) - 1) for bits in (8, 12, 16, 32)]
UNIT = [(0.0, 1.0), (-1.0, 1.0)]
USABLE = 0.25
"""Data that fill less than this share of a standard range are stretched."""
OUTLIERS = 1e-4
"""The share of pixels at either end, such as hot ones, that has no say in the range."""
SAMPLED_PLANES, SAMPLED_GRID, SAMPLED_SIDE = 12, 5, 256


class Range(Settings):
    """The stored values of one channel that read as 0 and as 1."""

    low: float
    high: float
    step: float = 0
    """The spacing of the values that occur; 0 if they are not whole numbers."""


Ranges = dict[str, Range]
"""By number type and channel, as in "uint16/DAPI"."""


@dataclass(frozen=True)
class Profile:
    """What a sample of one image's pixels shows."""

    keys: tuple[str, ...]
    """Into `Ranges`, for each channel."""
    standards: list[Span]
    """The usual ranges for its number type, narrowest first."""
    low: Array
    high: Array
    median: float
    step: float
    picture: Span | None
    """Black and white, if the values are the 256 levels of an 8-bit picture."""

    def own_span(self, shared: Range | None) -> Span | None:
        """Its range if it is a picture, rather than a dim field of the camera that `shared` describes."""
        if self.picture is None:
            return self._other_depth(shared) if shared and self.keys[0].endswith("/picture") else None
        return None if shared and math.isclose(_step(self.picture), shared.step) else self.picture

    def _other_depth(self, shared: Range) -> Span | None:
        """The usual range that it fills, if under `shared` it would be plain white, or 0..1 among 0..255."""
        data = self.low.min(), self.high.max()
        filled = next((span for span in self.standards if _usable(data, span)), None)
        white = self.median > 2 * shared.high - shared.low
        return filled if white or (filled == UNIT[0] and (shared.low, shared.high) == UNSIGNED[0]) else None


def profile(planes: Planes) -> Profile | None:
    """None for an image with no data in the sample."""
    values = _sample(planes)
    if not len(values):
        return None
    dtype = planes.raster.dtype
    cut = max(int(len(values) * OUTLIERS), min(2, len(values) // 16))
    ends = [np.sort(column[np.isfinite(column)]) for column in values.T]
    low, high = np.array([(e[cut], e[-1 - cut]) if len(e) > 2 * cut else (0, 0) for e in ends], float).T
    thinned = values[:: max(1, values.size // 2**16) | 1]
    levels = np.unique(thinned[(thinned >= low) & (thinned <= high)]).astype(float)
    whole = bool(np.all((levels == np.rint(levels)) & (np.abs(levels) < 2**53)))
    step = float(np.gcd.reduce(np.diff(levels).astype(np.int64))) if whole else 0
    median = max(float(column[len(column) // 2]) for column in ends if len(column))
    picture = _picture_span(levels, dtype)
    return Profile(range_keys(planes), _standards(dtype), low, high, median, step, picture)


def range_keys(planes: Planes) -> tuple[str, ...]:
    """Grey and the three colours of a picture share one key, and so one range."""
    dtype, names = planes.raster.dtype, planes.channels
    kind = "float" if dtype.kind == "f" else dtype.name
    together = len(names) == 1 or ("S" in planes.axes and len(names) == 3)
    return tuple(f"{kind}/{'picture' if together else name}" for name in names)


def _sample(planes: Planes) -> Array:
    """(pixels, channels), from a bounded number of planes and windows."""
    count, shape = math.prod(planes.plane_shape), planes.shapes[0]
    chosen = spread(count, SAMPLED_PLANES).tolist()
    windows = [Window.whole(shape)]
    if math.prod(shape) > 2**22:
        tops, lefts = (
            [SAMPLED_SIDE * place for place in spread(max(size // SAMPLED_SIDE, 1), SAMPLED_GRID).tolist()]
            for size in shape
        )
        squares = (Window(t, x, t + SAMPLED_SIDE, x + SAMPLED_SIDE) for t in tops for x in lefts)
        windows = [square.padded(0, shape) for square in squares]
    channels = len(planes.channels)
    stride = math.ceil(len(chosen) * sum(math.prod(w.shape) for w in windows) * channels / 2**22) | 1
    parts = []
    for plane in chosen:
        for window in windows:
            pixels = planes.read(plane, window).reshape(-1, channels + planes.alpha)[::stride]
            missing = planes.missing(pixels, [])
            parts.append(pixels[:, :channels] if missing is None else pixels[~missing, :channels])
    values = np.concatenate(parts)
    return values[np.isfinite(values).any(1)]


def _standards(dtype: np.dtype[Any]) -> list[Span]:
    if dtype.kind == "f":
        return [UNIT[0], *UNSIGNED]
    return UNSIGNED + (SIGNED[2:3] if dtype.kind == "i" else [])


def _picture_span(levels: Array, dtype: np.dtype[Any]) -> Span | None:
    """The widest range on whose 256 evenly spaced levels the values lie, give or take a stray few."""
    if not 4 <= len(levels) <= 300:
        return None
    spans = [*UNSIGNED, (0.0, 2.0**15 - 1), (0.0, 2.0**32 - 1), *(SIGNED if dtype.kind != "u" else [])]
    spans += [(low, low + (high - low + 1) * 255 / 256) for low, high in spans]  # converted by a bit shift
    spans = [span for span in spans if dtype.kind == "f" or span[1] <= np.iinfo(dtype).max]
    fits = []
    for low, high in spans + (UNIT if dtype.kind == "f" else []):
        step = _step((low, high))
        nearest = np.clip(np.rint((levels - low) / step), 0, 255)
        error = np.abs(levels - low - nearest * step)
        on = error < (max(1, step * 1e-4) if step > 1 else 0.15 * step)
        if step == 1 and dtype.kind != "f" and np.ptp(levels) < USABLE * 255:
            continue  # faint counts rather than a picture
        if on.mean() >= 0.9 and len(np.unique(nearest[on])) >= max(4, 0.9 * on.sum()):
            fits.append((-round(math.log2(step)), -on.mean(), error[on].mean(), -low, low, high))
    return min(fits)[-2:] if fits else None


def _step(picture: Span) -> float:
    return (picture[1] - picture[0]) / 255


def _usable(data: Span, standard: Span) -> bool:
    return _holds(standard, data) and data[1] - data[0] >= USABLE * (standard[1] - standard[0])


def _holds(standard: Span, data: Span) -> bool:
    """With a little room, for the overshoot of a filter."""
    slack = 0.02 * (standard[1] - standard[0])
    return standard[0] - slack <= data[0] and data[1] <= standard[1] + slack


def shared_ranges(profiles: Sequence[Profile], known: Mapping[str, Range]) -> Ranges:
    """`known`, and a range for every other key under which there are measurements rather than pictures."""
    ranges = dict(known)
    for key in sorted({key for each in profiles for key in each.keys} - set(known)):
        group = [each for each in profiles if key in each.keys]
        if measured := [each for each in group if each.picture is None]:
            ranges[key] = _shared_range(key, group, measured, known)
    return ranges


def _shared_range(
    key: str, group: list[Profile], measured: list[Profile], known: Mapping[str, Range]
) -> Range:
    steps = [each.step for each in measured if each.high.max() > each.low.min()]
    pictures = [each.picture for each in group if each.picture]
    if pictures and not steps:  # nothing but blanks among the pictures
        return Range(low=pictures[0][0], high=pictures[0][1])
    step = min(steps, default=0)
    members = [each for each in group if each.picture is None or math.isclose(_step(each.picture), step)]
    low = min(float(each.low[np.equal(each.keys, key)].min()) for each in members)
    high = max(float(each.high[np.equal(each.keys, key)].max()) for each in members)
    for other, same in known.items():  # the same counts in another number type
        same_channel = other.partition("/")[2] == key.partition("/")[2]
        if same_channel and step == same.step > 0 and _holds((same.low, same.high), (low, high)):
            return same
    every = min(each.low.min() for each in members), max(each.high.max() for each in members)
    standard = next((span for span in members[0].standards if _holds(span, every)), None)
    if standard and (low == high or _usable((low, high), standard)):
        return Range(low=standard[0], high=standard[1], step=step)
    grain = 2.0 ** math.floor(math.log2(high - low or abs(high) or 1)) / 16
    return Range(low=math.floor(low / grain) * grain, high=(math.floor(high / grain) + 1) * grain, step=step)


@dataclass(frozen=True)
class Scale:
    """How the values of one image are read, in every plane and window."""

    spans: Array
    """(channels, 2): the stored values that read as 0 and as 1."""
    eight_bit: bool = False
    """Whether to round to 256 levels, which undoes the rounding of a conversion from 8 bits."""

    def apply(self, pixels: Array, channels: list[int]) -> Array:
        """float32 from 0 to 1, for pixels that hold these channels."""
        low, high = self.spans[channels].T.astype(np.result_type(pixels.dtype, np.float32))
        values = ((np.clip(pixels, low, high) - low) / (high - low)).astype(np.float32, order="C")
        return np.rint(values * 255) / 255 if self.eight_bit else values


def scale_of(planes: Planes, ranges: Mapping[str, Range]) -> Scale:
    keys = range_keys(planes)
    if fixed := FIXED.get(planes.raster.dtype.name):
        return Scale(np.array([fixed] * len(keys)))
    if found := profile(planes):
        if own := found.own_span(ranges.get(keys[0])):
            return Scale(np.array([own] * len(keys)), eight_bit=own == found.picture)
        ranges = shared_ranges([replace(found, picture=None)], ranges)
    return Scale(np.array([(ranges[key].low, ranges[key].high) if key in ranges else (0, 1) for key in keys]))
