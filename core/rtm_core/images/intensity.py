"""Choosing the stored values that become 0 and 1 in a collection. `scaling.py` applies them to an image.

1. An 8-bit picture reads as value / 255, also when it was converted to a wider type.
2. Other images share one range for each channel and number type, across the collection.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.levels import DEPTH_RATIO, SAME_RATIO, Levels, Span, Usual
from rtm_core.images.planes import Planes
from rtm_core.images.window import Window
from rtm_core.numerics import spread
from rtm_core.settings import Settings

FIXED: dict[str, Span] = {"bool": (0, 1), "uint8": (0, 255), "int8": (-128, 127)}
UNSIGNED = [(0.0, 2.0**bits - 1) for bits in (8, 10, 12, 14, 16)]
SIGNED = [(-(2.0 ** (bits - 1)), 2.0 ** (bits - 1) - 1) for bits in (8, 12, 16, 32)]
UNIT = [(0.0, 1.0), (-1.0, 1.0)]
WHITES = (1.0, 255.0, 4095.0, 65535.0)
"""Of the bit depths that are told apart. 10 and 14 bits are too near their neighbours for that."""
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
    usual: Usual | None = None
    """None for 8-bit types, and in format 1."""

    @property
    def span(self) -> Span:
        return self.low, self.high

    @property
    def of_pictures(self) -> bool:
        """Whether it has just 256 levels."""
        return math.isclose(_step(self.span), self.step)

    def offset(self, image: "Profile", key: str) -> float:
        """How far an image's baseline lies from that of this range's images; 0 unless it has moved."""
        levels = image.levels[key]
        return self.usual.offset(levels, not self._reads(levels)) if self.usual else 0

    def gain(self, image: "Profile", key: str, same_type: bool, converted: bool = False) -> float | None:
        """The ratio of an image's bit depth to that of this range's images, if its levels show one."""
        if self.usual is None:
            return None
        levels = image.levels[key]
        standards = {white for _, white in image.standards}
        own = [w for w in WHITES if w in standards and holds((-w, w), (levels.low, levels.high))]
        ours = [white for white in WHITES if holds((0, white), (0, self.usual.extent[1]))]
        gains = [g for g in sorted({1.0, *(a / b for a in own for b in ours)}) if self._reads(levels, g)]
        fitting = [g for g in gains if holds(self.span, (levels.low / g, levels.high / g))]
        if converted:  # A picture has a range of its own, unless it plainly holds these very counts.
            return self.usual.gain(levels, fitting, SAME_RATIO)
        if 1 in gains and (same_type or image.step == self.step > 0):
            return self.usual.sure_gain(levels, [g for g in gains if g < 1 or (g > 1 and 1 not in fitting)])
        return self.usual.gain(levels, gains)

    def _reads(self, levels: Levels, gain: float = 1) -> bool:
        """Whether at least half of the pixels escape clipping."""
        return holds(self.span, (levels.median / gain, levels.median / gain))


Ranges = dict[str, Range]
"""By number type and channel, as in "uint16/DAPI"."""


@dataclass(frozen=True)
class Profile:
    """What a sample of one image's pixels shows."""

    keys: tuple[str, ...]
    """Into `Ranges`, for each channel."""
    standards: list[Span]
    """The usual ranges for its number type, narrowest first."""
    levels: dict[str, Levels]
    """By key."""
    medians: list[float]
    """By channel."""
    step: float
    picture: Span | None
    """Black and white, if the values are the 256 levels of an 8-bit picture."""

    @property
    def low(self) -> float:
        return min(each.low for each in self.levels.values())

    @property
    def high(self) -> float:
        return max(each.high for each in self.levels.values())

    def is_converted(self, shared: Range) -> bool:
        """Whether it is an 8-bit picture, rather than a dim field of the camera that `shared` describes."""
        if self.picture is None:
            return False
        return self.keys[0].partition("/")[0] in FIXED or not math.isclose(_step(self.picture), shared.step)

    def other_depth(self, shared: Range) -> Span | None:
        """The usual range that it fills, if under `shared` it would be plain white or plain black."""
        filled = next((span for span in self.standards if _usable((self.low, self.high), span)), None)
        white = max(self.medians) > 2 * shared.high - shared.low
        unit = filled == UNIT[0] and shared.span == UNSIGNED[0]
        finer = shared.of_pictures and self.step < shared.step and shared.step > 1
        return filled if (white or unit or finer) and filled != shared.span else None


def profile(planes: Planes) -> Profile | None:
    """None for an image with no data in the sample."""
    values, steps = _sample(planes)
    if not len(values):
        return None
    dtype, keys = planes.raster.dtype, range_keys(planes)
    cut = max(int(len(values) * OUTLIERS), min(2, len(values) // 16))
    channels = [_levels(own, step, cut) for own, step in zip(values.T, steps.T, strict=True)]
    low, high = np.array([(each.low, each.high) for each in channels]).T
    thinned = values[:: max(1, values.size // 2**16) | 1]
    levels = np.unique(thinned[(thinned >= low) & (thinned <= high)]).astype(float)
    whole = bool(np.all((levels == np.rint(levels)) & (np.abs(levels) < 2**53)))
    step = float(np.gcd.reduce(np.diff(levels).astype(np.int64))) if whole else 0
    by_key = dict(zip(keys, channels, strict=True))
    if len(by_key) < len(keys):  # the colours of a picture
        by_key[keys[0]] = Usual.of(channels).typical.model_copy(update={"low": low.min(), "high": high.max()})
    medians = [each.median for each in channels]
    return Profile(keys, _standards(dtype), by_key, medians, step, _picture_span(levels, dtype))


def _levels(values: Array, steps: Array, cut: int) -> Levels:
    values, steps = np.sort(values[np.isfinite(values)]), steps[np.isfinite(steps)]
    if len(values) <= 2 * cut:
        return Levels(low=0, high=0, dark=0, median=0, noise=0)
    low, high, dark, median = (
        values[[cut, -1 - cut, len(values) // 20, len(values) // 2]].astype(float).tolist()
    )
    noise = float(np.median(steps)) if len(steps) else 0
    return Levels(low=low, high=high, dark=dark, median=median, noise=noise)


def range_keys(planes: Planes) -> tuple[str, ...]:
    """Grey and the three colours of a picture share one key, and so one range."""
    dtype, names = planes.raster.dtype, planes.channels
    kind = "float" if dtype.kind == "f" else dtype.name
    together = len(names) == 1 or ("S" in planes.axes and len(names) == 3)
    return tuple(f"{kind}/{'picture' if together else name}" for name in names)


def _sample(planes: Planes) -> tuple[Array, Array]:
    """Values, and steps between neighbours, each (pixels, channels), from a bounded part of the image."""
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
    parts, steps = [], []
    for plane in chosen:
        for window in windows:
            pixels = planes.read(plane, window).reshape(-1, channels + planes.alpha)
            present = _present(planes, pixels[::stride])
            parts.append(pixels[::stride][present, :channels])
            here, beside = (pixels[start : len(pixels) - 1 + start : 7 * stride] for start in (0, 1))
            both = _present(planes, here) & _present(planes, beside)
            with np.errstate(invalid="ignore", over="ignore"):
                steps.append(np.abs(here[both, :channels].astype(float) - beside[both, :channels]))
    values = np.concatenate(parts)
    return values[np.isfinite(values).any(1)], np.concatenate(steps)


def _present(planes: Planes, pixels: Array) -> Array:
    missing = planes.missing(pixels, [])
    return np.ones(len(pixels), bool) if missing is None else ~missing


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
    return holds(standard, data) and data[1] - data[0] >= USABLE * (standard[1] - standard[0])


def holds(standard: Span, data: Span) -> bool:
    """With a little room, for the overshoot of a filter."""
    slack = 0.02 * (standard[1] - standard[0])
    return standard[0] - slack <= data[0] and data[1] <= standard[1] + slack


def shared_ranges(profiles: Sequence[Profile], known: Mapping[str, Range]) -> Ranges:
    """`known`, and a range for every other key of these images."""
    ranges = dict(known)
    for key in sorted({key for each in profiles for key in each.keys} - set(known)):
        group = [each for each in profiles if key in each.keys]
        ranges[key] = _shared_range(key, _without_strays(key, group), known)
    return ranges


def _without_strays(key: str, group: list[Profile]) -> list[Profile]:
    """Without the images that will be brought to the others' bit depth or baseline when they are read.

    Within a collection, a baseline counts as moved only if the image shares no value with most others,
    and has more in it than noise: a blank bright field may be a class of its own.
    """
    brightest = max(each.levels[key].high for each in group)
    deepest = [each for each in group if DEPTH_RATIO * each.levels[key].high >= brightest] or group
    deep = _shared_range(key, deepest, {})
    bright = deep.model_copy(update={"low": min(deep.low, *(each.levels[key].low for each in group))})
    group = [e for e in group if e.is_converted(deep) or not bright.gain(e, key, same_type=True)] or group
    typical = Usual.of([each.levels[key] for each in group]).typical

    def apart(levels: Levels) -> bool:
        disjoint = levels.low > typical.high or levels.high < typical.low
        return disjoint and not levels.blank

    near = [each for each in group if not apart(each.levels[key])]
    if 2 * len(near) <= len(group):
        return group
    common = _shared_range(key, near, {})
    return [
        e for e in group if not apart(e.levels[key]) or e.is_converted(common) or not common.offset(e, key)
    ]


def _shared_range(key: str, group: list[Profile], known: Mapping[str, Range]) -> Range:
    steps = [each.step for each in group if each.picture is None and each.high > each.low]
    pictures = Counter(each.picture for each in group if each.picture)
    if pictures and not steps:  # nothing but pictures and blanks
        [(span, _)] = pictures.most_common(1)
        usual = Usual.of([each.levels[key] for each in group if each.picture == span])
        return Range(low=span[0], high=span[1], step=_step(span), usual=usual)
    step = min(steps, default=0)
    members = [each for each in group if each.picture is None or math.isclose(_step(each.picture), step)]
    usual = Usual.of([each.levels[key] for each in members])
    low, high = usual.extent
    for other, same in known.items():  # the same counts in another number type
        same_channel = other.partition("/")[2] == key.partition("/")[2]
        if same_channel and step == same.step > 0 and holds(same.span, (low, high)):
            return same
    every = min(each.low for each in members), max(each.high for each in members)
    span = next((span for span in members[0].standards if holds(span, every)), (low, low))
    if span[0] == span[1] or not (low == high or _usable((low, high), span)):
        grain = 2.0 ** math.floor(math.log2(high - low or abs(high) or 1)) / 16
        span = math.floor(low / grain) * grain, (math.floor(high / grain) + 1) * grain
    return Range(low=span[0], high=span[1], step=step, usual=usual)
