"""Moving the outlines of a label map to where the image changes, pixel by pixel.

A pixel near an outline takes the label whose local colours, as a Gaussian, explain it best, with the labels
around it as the prior. So a nucleus on a dark ground is cut at about half its own brightness, however dim it
is, while in busy texture the prior wins and the outline is only smoothed.
"""

import numpy as np

from rtm_core.arrays import Array
from rtm_core.compiled import compiled

_CELL = 4
"""Colours are gathered in squares of this side, and the prior reaches one square beyond a pixel's own."""
_SLOTS = 4
"""The most labels whose colours one square keeps."""
_REACH, _COLOUR_WIDTH = 2, 5.0
"""The squares on each side whose colours count, and the Gaussian's width over them, in pixels."""
_PRIOR_WIDTH, _PRIOR_WEIGHT = 2.0, 0.5
"""A higher weight gives smoother outlines, and loses thin structures sooner."""
_STAY = 0.25
"""In nats, for a pixel's present label. Without it, a small blob in one colour shrinks in every round."""
_RIM_WEIGHT = 0.1
"""A pixel on an outline is a blend of both sides, and says little about either."""
_LEAST_MASS = 0.5
"""Five pixels on an outline. A label with less around is a speck, which fits its own colours too well."""
_OWN_SPREAD = 0.3
"""The share of a label's covariance that is its own. The rest is pooled, or outlines would creep."""
_LEAST_VARIANCE = 6.0
_PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
_SUMS = 10
"""Of red, green and blue, of the products of their `_PAIRS`, and of the weights."""


def fit_outlines(labels: Array, guide: Array, owners: Array, rounds: int) -> Array:
    """Labels (H, W) fitted to the colours (H, W, 3) uint8, with no lone pixels. Label 0 stays as it is.

    `owners` is indexed by label. The outlines between labels of one owner are left alone.
    """
    offsets = np.arange(3 * _CELL) - _CELL - np.arange(_CELL)[:, None]
    prior = np.exp(-0.5 * (offsets / _PRIOR_WIDTH) ** 2) * (np.abs(offsets) <= _CELL)
    steps = _CELL * np.arange(-_REACH, _REACH + 1)
    nearness = np.exp(-0.5 * (steps / _COLOUR_WIDTH) ** 2)
    fitted = np.ascontiguousarray(labels).astype(np.uint16)
    _fit(fitted, guide, owners, rounds, prior.astype(np.float32), nearness.astype(np.float32))
    _drop_lone_pixels(fitted, owners)
    return fitted.astype(labels.dtype, copy=False)


@compiled(fastmath=True)
def _fit(labels: Array, guide: Array, owners: Array, rounds: int, prior: Array, nearness: Array) -> None:
    height, width = labels.shape
    rows, columns = -(-height // _CELL), -(-width // _CELL)
    held = np.empty((rows, columns, _SLOTS), np.uint16)
    sums = np.empty((rows, columns, _SLOTS, _SUMS), np.float32)
    gathered = np.zeros((rows, columns), np.bool_)
    moved = _squares_on_outlines(labels, owners)
    rivals = np.empty(9 * _SLOTS, np.uint16)
    colours = np.empty((len(rivals) + 1, _SUMS), np.float32)
    scratch = np.empty((2 * _CELL, 3 * _CELL), np.float32)
    around = np.empty((3 * _CELL, 3 * _CELL), np.uint16)
    before = labels.copy()
    for _ in range(rounds):
        active = _grown(moved, 1)
        needed = _grown(active, _REACH)
        for row in range(rows):
            for column in range(columns):
                if needed[row, column] and not gathered[row, column]:
                    _gather(before, guide, row, column, held, sums)
                    gathered[row, column] = True
        moved[:] = False
        for row in range(rows):
            for column in range(columns):
                if not active[row, column]:
                    continue
                count = _rivals(held, owners, row, column, rivals)
                if count:
                    _local_colours(held, sums, row, column, nearness, rivals, count, colours)
                    moved[row, column] = _relabel(
                        before, guide, row, column, rivals, count, colours, prior, around, scratch, labels
                    )
        for row in range(rows):
            for column in range(columns):
                if moved[row, column]:
                    gathered[row, column] = False
                    for y in range(row * _CELL, min(row * _CELL + _CELL, height)):
                        for x in range(column * _CELL, min(column * _CELL + _CELL, width)):
                            before[y, x] = labels[y, x]


@compiled()
def _squares_on_outlines(labels: Array, owners: Array) -> Array:
    height, width = labels.shape
    found = np.zeros((-(-height // _CELL), -(-width // _CELL)), np.bool_)
    for y in range(height):
        line, above = labels[y], labels[max(y - 1, 0)]
        for x in range(width):
            own, left, up = line[x], line[max(x - 1, 0)], above[x]
            if (own != left or own != up) and (owners[own] != owners[left] or owners[own] != owners[up]):
                found[y // _CELL, x // _CELL] = True
    return found


@compiled()
def _grown(marks: Array, by: int) -> Array:
    rows, columns = marks.shape
    grown = np.zeros_like(marks)
    for row in range(rows):
        for column in range(columns):
            if marks[row, column]:
                for v in range(max(row - by, 0), min(row + by + 1, rows)):
                    for u in range(max(column - by, 0), min(column + by + 1, columns)):
                        grown[v, u] = True
    return grown


@compiled(fastmath=True, inline="always")
def _gather(labels: Array, guide: Array, row: int, column: int, held: Array, sums: Array) -> None:
    """Note a square's labels, each with its `_SUMS`."""
    height, width = labels.shape
    for slot in range(_SLOTS):
        held[row, column, slot] = 0
        for part in range(_SUMS):
            sums[row, column, slot, part] = 0
    for y in range(row * _CELL, min(row * _CELL + _CELL, height)):
        for x in range(column * _CELL, min(column * _CELL + _CELL, width)):
            label, slot = labels[y, x], 0
            while slot < _SLOTS and held[row, column, slot] != label and held[row, column, slot] != 0:
                slot += 1
            if slot == _SLOTS or label == 0:
                continue
            held[row, column, slot] = label
            inner = (labels[max(y - 1, 0), x] == label) & (labels[min(y + 1, height - 1), x] == label)
            inner &= (labels[y, max(x - 1, 0)] == label) & (labels[y, min(x + 1, width - 1)] == label)
            weight = np.float32(1 if inner else _RIM_WEIGHT)
            red, green, blue = (
                np.float32(guide[y, x, 0]),
                np.float32(guide[y, x, 1]),
                np.float32(guide[y, x, 2]),
            )
            parts = (
                red,
                green,
                blue,
                red * red,
                green * green,
                blue * blue,
                red * green,
                red * blue,
                green * blue,
            )
            for part in range(9):
                sums[row, column, slot, part] += weight * parts[part]
            sums[row, column, slot, 9] += weight


@compiled(inline="always")
def _rivals(held: Array, owners: Array, row: int, column: int, rivals: Array) -> int:
    """List the labels in and around a square. Returns their number, or 0 if they all have one owner."""
    count, disputed = 0, False
    for v in range(max(row - 1, 0), min(row + 2, held.shape[0])):
        for u in range(max(column - 1, 0), min(column + 2, held.shape[1])):
            for slot in range(_SLOTS):
                label, place = held[v, u, slot], 0
                if label == 0:
                    break
                while place < count and rivals[place] != label:
                    place += 1
                if place == count:
                    rivals[count] = label
                    disputed |= owners[label] != owners[rivals[0]]
                    count += 1
    return count if disputed else 0


@compiled(fastmath=True, inline="always")
def _local_colours(
    held: Array, sums: Array, row: int, column: int, nearness: Array, rivals: Array, count: int, out: Array
) -> None:
    """Give each rival its Gaussian around a square: the mean, the inverse covariance and the log volume."""
    for rival in range(count + 1):
        for part in range(_SUMS):
            out[rival, part] = 0
    for v in range(max(row - _REACH, 0), min(row + _REACH + 1, held.shape[0])):
        for u in range(max(column - _REACH, 0), min(column + _REACH + 1, held.shape[1])):
            weight = nearness[v - row + _REACH] * nearness[u - column + _REACH]
            for slot in range(_SLOTS):
                if held[v, u, slot] == 0:
                    break
                for rival in range(count):
                    if rivals[rival] == held[v, u, slot]:
                        for part in range(_SUMS):
                            out[rival, part] += weight * sums[v, u, slot, part]
    pooled = count  # The row after the rivals'.
    for rival in range(count):
        mass = out[rival, 9]
        for part in range(9):
            out[rival, part] /= mass
        for pair in range(6):
            out[rival, 3 + pair] -= out[rival, _PAIRS[pair][0]] * out[rival, _PAIRS[pair][1]]
            out[pooled, 3 + pair] += mass * out[rival, 3 + pair]
        out[pooled, 9] += mass
    for rival in range(count):
        for part in range(3, 9):
            shared = (1 - _OWN_SPREAD) * out[pooled, part] / out[pooled, 9] + _LEAST_VARIANCE * (part < 6)
            out[rival, part] = _OWN_SPREAD * out[rival, part] + shared
        speck = out[rival, 9] < _LEAST_MASS
        _invert(out, rival)
        out[rival, 9] += 1000 * speck


@compiled(inline="always")
def _invert(out: Array, row: int) -> None:
    """Replace a row's covariance by its inverse, and its weight by half the log of the determinant."""
    rr, gg, bb = np.float64(out[row, 3]), np.float64(out[row, 4]), np.float64(out[row, 5])
    rg, rb, gb = np.float64(out[row, 6]), np.float64(out[row, 7]), np.float64(out[row, 8])
    minors = gg * bb - gb * gb, rr * bb - rb * rb, rr * gg - rg * rg
    crossed = rb * gb - rg * bb, rg * gb - rb * gg, rg * rb - rr * gb
    determinant = rr * minors[0] + rg * crossed[0] + rb * crossed[1]
    for part in range(3):
        out[row, 3 + part], out[row, 6 + part] = minors[part] / determinant, crossed[part] / determinant
    out[row, 9] = np.log(determinant) / 2


@compiled(fastmath=True, inline="always")
def _misfit(guide: Array, y: int, x: int, colours: Array, rival: int) -> float:
    """Minus the log density of a pixel's colour under a rival's Gaussian."""
    red, green = (
        np.float32(guide[y, x, 0]) - colours[rival, 0],
        np.float32(guide[y, x, 1]) - colours[rival, 1],
    )
    blue = np.float32(guide[y, x, 2]) - colours[rival, 2]
    squares = (
        colours[rival, 3] * red * red + colours[rival, 4] * green * green + colours[rival, 5] * blue * blue
    )
    crossed = (
        colours[rival, 6] * red * green + colours[rival, 7] * red * blue + colours[rival, 8] * green * blue
    )
    return np.float32(0.5) * squares + crossed + colours[rival, 9]


@compiled(fastmath=True, inline="always")
def _relabel(
    before: Array,
    guide: Array,
    row: int,
    column: int,
    rivals: Array,
    count: int,
    colours: Array,
    prior: Array,
    around: Array,
    scratch: Array,
    labels: Array,
) -> bool:
    """Give each pixel of a square its best rival. Returns whether any changed."""
    height, width = before.shape
    top, left = row * _CELL, column * _CELL
    for v in range(3 * _CELL):
        y = min(max(top - _CELL + v, 0), height - 1)
        for u in range(3 * _CELL):
            around[v, u] = before[y, min(max(left - _CELL + u, 0), width - 1)]
    # The first rows hold a rival's share down each column, and the next ones each pixel's best score.
    for v in range(_CELL):
        for u in range(_CELL):
            scratch[_CELL + v, u] = -1e30
    for rival in range(count):
        label = rivals[rival]
        for v in range(_CELL):
            for u in range(3 * _CELL):
                scratch[v, u] = 0
            for y in range(v, v + 2 * _CELL + 1):
                for u in range(3 * _CELL):
                    scratch[v, u] += prior[v, y] * np.float32(around[y, u] == label)
        for v in range(min(_CELL, height - top)):
            for u in range(min(_CELL, width - left)):
                share = np.float32(0)
                for x in range(3 * _CELL):
                    share += prior[u, x] * scratch[v, x]
                if share > 0 and around[_CELL + v, _CELL + u] != 0:
                    score = np.float32(_PRIOR_WEIGHT) * np.log(share)
                    score -= _misfit(guide, top + v, left + u, colours, rival)
                    if label == around[_CELL + v, _CELL + u]:
                        score += np.float32(_STAY)
                    if score > scratch[_CELL + v, u]:
                        scratch[_CELL + v, u], labels[top + v, left + u] = score, label
    changed = False
    for y in range(top, min(top + _CELL, height)):
        for x in range(left, min(left + _CELL, width)):
            changed |= labels[y, x] != before[y, x]
    return changed


@compiled()
def _drop_lone_pixels(labels: Array, owners: Array) -> None:
    """A pixel with no neighbour of its own label takes a neighbour's, of the same owner if there is one."""
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            own = labels[y, x]
            if own == 0 or (x > 0 and labels[y, x - 1] == own):
                continue
            below, right = min(y + 1, height - 1), min(x + 1, width - 1)
            if (right > x and labels[y, right] == own) or (below > y and labels[below, x] == own):
                continue
            if y > 0 and labels[y - 1, x] == own:
                continue
            for other in (
                labels[y, right],
                labels[below, x],
                labels[max(y - 1, 0), x],
                labels[y, max(x - 1, 0)],
            ):
                if other != 0 and other != own and (labels[y, x] == own or owners[other] == owners[own]):
                    labels[y, x] = other
