"""Which axes of a stored array are rows, columns, channels and planes."""

from pathlib import Path

from rtm_core.errors import RtmError
from rtm_core.limits import MAX_CHANNELS

LIKELY_CHANNELS = 64
"""An unnamed leading axis longer than this is taken for planes without asking."""


class AmbiguousAxes(RtmError):
    """The file does not say what its axes are. `candidates` are the likely answers, such as "CYX"."""

    def __init__(self, path: Path, shape: tuple[int, ...], candidates: tuple[str, ...]) -> None:
        super().__init__(path, shape, candidates)
        self.path, self.shape, self.candidates = path, shape, candidates

    def __str__(self) -> str:
        return (
            f"{self.path} has the shape {' × '.join(map(str, self.shape))} and does not say what its axes "
            f"are. Give --axes {' or --axes '.join(self.candidates)} (C: channels, Z: planes, T: time)."
        )


def check_axes(axes: str) -> str:
    """The user's axes in capitals."""
    axes = axes.strip().upper()
    if not set("YX") <= set(axes) <= set("TZCSYXQ") or any(axes.count(axis) > 1 for axis in "TZCSYX"):
        raise RtmError(f"The axes {axes!r} are not valid. Use Y and X, with any of T, Z and C, as in ZCYX.")
    return axes


def resolve_axes(path: Path, shape: tuple[int, ...], stated: str, wanted: str | None) -> str:
    """One letter for each stored axis, with none left unknown.

    `wanted` serves a whole folder, so it is passed over for files that it cannot describe. It may leave
    out axes of length one.
    """
    if len(shape) < 2:
        raise RtmError(f"{path} holds no image: its shape is {shape}. Remove it.")
    if len(shape) == 2 and "Q" in stated:
        return "YX"
    long = [i for i, size in enumerate(shape) if size > 1 or stated[i] in "YX"]
    if len(long) < 2:
        long = [len(shape) - 2, len(shape) - 1]
    if wanted:
        for kept in (long, list(range(len(shape)))):
            if _describes(check_axes(wanted), "".join(stated[i] for i in kept)):
                return _spread(check_axes(wanted), kept, len(shape))
    known, sizes = "".join(stated[i] for i in long), tuple(shape[i] for i in long)
    candidates = _candidates(sizes, known)
    if len(candidates) > 1:
        raise AmbiguousAxes(path, sizes, candidates)
    return _spread(candidates[0], long, len(shape))


def _spread(letters: str, places: list[int], count: int) -> str:
    """Axes of length one are marked with a dash."""
    named = dict(zip(places, letters, strict=True))
    return "".join(named.get(place, "-") for place in range(count))


def _describes(wanted: str, stated: str) -> bool:
    allowed = {"Y": "Y", "X": "X", "S": "SC", "Q": "TZCSYXQ"}
    return len(wanted) == len(stated) and all(
        new in allowed.get(old, "TZCQ") for new, old in zip(wanted, stated, strict=True)
    )


def _candidates(shape: tuple[int, ...], axes: str) -> tuple[str, ...]:
    if "Y" not in axes or "X" not in axes:
        last = len(shape) > 2 and shape[-1] <= MAX_CHANNELS and shape[-1] < min(shape[-3:-1])
        if last and 2 * shape[-1] > min(shape[-3:-1]):  # nearly a cube: either end may be the short one
            lead = as_planes("Q" * (len(shape) - 3))
            return lead + "YXC", as_planes("Q" * (len(shape) - 2)) + "YX"
        axes = ("YXC" if last else "YX").rjust(len(shape), "Q")
    if "C" in axes or "S" in axes or ("T" in axes and "Z" in axes):
        return (as_planes(axes),)
    places = [i for i, axis in enumerate(axes) if axis == "Q" and shape[i] <= LIKELY_CHANNELS]
    return (*(as_planes(f"{axes[:i]}C{axes[i + 1 :]}") for i in places), as_planes(axes))


def as_planes(axes: str) -> str:
    """Call the last unknown axis Z and the one before it T."""
    for letter in "ZT":
        if letter not in axes:
            axes = letter.join(axes.rsplit("Q", 1))
    return axes
