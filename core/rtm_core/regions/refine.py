"""From probabilities per region to a label per pixel, following the image's edges."""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.compiled import compiled
from rtm_core.regions.pooling import region_means
from rtm_core.settings import Settings


class Refinement(Settings):
    """How a pixel near an outline takes a vote among the regions around it."""

    rings: tuple[tuple[int, int, float], ...] = ((2, 6, 0), (4, 8, 0.5), (7, 8, 0))
    """Where it looks besides its own place: the radius, number of points and turn of each ring."""
    tolerance: float = 0.9
    """A voter counts for 1/e when its region's mean colour is this many typical pixel steps away."""
    rounds: int = 0
    """Of `fit_outlines` after the vote. Each moves an outline by a pixel or two at most."""

    def taps(self) -> Array:
        """(T, 2) row and column offsets."""
        return np.array(
            [
                (round(radius * np.sin(angle)), round(radius * np.cos(angle)))
                for radius, count, turn in ((0, 1, 0), *self.rings)
                for angle in (np.arange(count) + turn) * 2 * np.pi / count
            ]
        )


def pixel_labels(
    regions: Array, guide: Array, probabilities: Array, owners: Array, how: Refinement | None
) -> Array:
    """(H, W) the best column of `probabilities` (R, K) in the best of `owners` (K,); −1 for no data."""
    probabilities, how = np.ascontiguousarray(probabilities, np.float32), how or Refinement(rings=())
    return _vote(
        regions,
        guide,
        probabilities,
        owners,
        how.taps(),
        _colours(regions, guide),
        _falloff(guide, how.tolerance),
    )


def pixel_probabilities(
    regions: Array,
    guide: Array,
    probabilities: Array,
    how: Refinement | None,
    part: tuple[slice, slice] = np.s_[:, :],
) -> Array:
    """The (H, W, K) probabilities from which `pixel_labels` chooses, or only a `part` of them."""
    probabilities, how = np.ascontiguousarray(probabilities, np.float32), how or Refinement(rings=())
    (top, bottom, _), (left, right, _) = (
        side.indices(size) for side, size in zip(part, regions.shape, strict=True)
    )
    colours, falloff = _colours(regions, guide), _falloff(guide, how.tolerance)
    return _blend(regions, guide, probabilities, how.taps(), colours, falloff, (top, left, bottom, right))


def _colours(regions: Array, guide: Array) -> Array:
    return np.rint(region_means(regions, int(regions.max()) + 1, guide)).astype(np.int32)


def _falloff(guide: Array, tolerance: float) -> Array:
    """A voter's weight, by the summed absolute difference of its colour."""
    rows = guide[::8].astype(np.int16)
    step = np.abs(rows - np.roll(rows, 2, 1)).sum(2).mean() + 1
    return np.exp(-np.minimum(np.arange(3 * 255 + 1) / (tolerance * step), 30)).astype(np.float32)


@compiled(fastmath=True, inline="always")
def _gather(
    regions: Array,
    guide: Array,
    probabilities: Array,
    taps: Array,
    colours: Array,
    falloff: Array,
    y: int,
    x: int,
    out: Array,
) -> None:
    out[:] = 0
    for tap in range(len(taps)):
        v, u = y + taps[tap, 0], x + taps[tap, 1]
        if 0 <= v < regions.shape[0] and 0 <= u < regions.shape[1] and regions[v, u] >= 0:
            distance, region = 0, regions[v, u]
            for c in range(3):
                distance += abs(np.int32(guide[y, x, c]) - colours[region, c])
            weight = falloff[distance]
            for k in range(len(out)):
                out[k] += weight * probabilities[region, k]


@compiled(inline="always")
def _choose(scores: Array, owners: Array, totals: Array) -> int:
    totals[:] = 0
    for k in range(len(scores)):
        totals[owners[k]] += scores[k]
    best = 0
    for k in range(1, len(scores)):
        if totals[owners[k]] > totals[owners[best]] or (
            owners[k] == owners[best] and scores[k] > scores[best]
        ):
            best = k
    return best


@compiled(fastmath=True)
def _vote(
    regions: Array,
    guide: Array,
    probabilities: Array,
    owners: Array,
    taps: Array,
    colours: Array,
    falloff: Array,
) -> Array:
    height, width = regions.shape
    scores, totals = np.empty(len(owners), np.float32), np.empty(len(owners), np.float32)
    winners = np.full(len(probabilities) + 1, -1, np.int16)
    for region in range(len(probabilities)):
        winners[region] = _choose(probabilities[region], owners, totals)
    plain = np.empty((height, width), np.int16)
    for y in range(height):
        for x in range(width):
            plain[y, x] = winners[regions[y, x]]
    labels = plain.copy()
    disputed = np.empty(width, np.bool_)
    for y in range(height):
        disputed[:] = False
        for tap in range(len(taps)):
            v, shift = y + taps[tap, 0], taps[tap, 1]
            if 0 <= v < height and abs(shift) < width:
                start, stop = max(0, -shift), min(width, width - shift)
                here, there, flags = plain[y, start:stop], plain[v, start + shift :], disputed[start:stop]
                for x in range(stop - start):
                    flags[x] |= here[x] != there[x]
        for x in range(width):
            if disputed[x] and plain[y, x] >= 0:
                _gather(regions, guide, probabilities, taps, colours, falloff, y, x, scores)
                labels[y, x] = _choose(scores, owners, totals)
    return labels


@compiled(fastmath=True)
def _blend(
    regions: Array,
    guide: Array,
    probabilities: Array,
    taps: Array,
    colours: Array,
    falloff: Array,
    box: tuple[int, int, int, int],
) -> Array:
    top, left, bottom, right = box
    blended = np.zeros((bottom - top, right - left, probabilities.shape[1]), np.float32)
    for y in range(top, bottom):
        for x in range(left, right):
            if regions[y, x] >= 0:
                pixel = blended[y - top, x - left]
                _gather(regions, guide, probabilities, taps, colours, falloff, y, x, pixel)
                pixel /= pixel.sum()
    return blended
