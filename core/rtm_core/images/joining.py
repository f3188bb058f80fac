"""Grouping files by a pattern in their names, such as "_z{z}_{c}"."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from rtm_core.errors import RtmError
from rtm_core.images.finding import Found, natural_key, stem
from rtm_core.images.location import Location

FIELDS = {"t": r"\d+", "z": r"\d+", "c": r"[^_/]+"}
"""What each field matches, in the order of the axes."""
SEPARATORS = "_-. /"
Place = tuple[str, ...]
"""A file's label on each axis."""


@dataclass
class Joined:
    images: list[tuple[Location, PurePosixPath]] = field(default_factory=list)
    """Each with what is left of its first file's relative path."""
    rest: list[Found] = field(default_factory=list)
    """The files that do not match."""
    problems: dict[Path, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def compiled(pattern: str) -> re.Pattern[str]:
    """It is looked for in a file's path without the suffix, and the last place where it fits counts."""
    pieces = re.split(r"(\{.*?\}|\*+)", stem(pattern.strip().replace("\\", "/")).strip("*"))
    fields = [piece[1:-1].lower() for piece in pieces[1::2] if piece.startswith("{")]
    if not fields or len(set(fields)) < len(fields) or not set(fields) <= set(FIELDS):
        raise RtmError(
            f"{pattern!r} is not a pattern to join by. Write the part of the names that differs, with "
            "{z} for the plane's number, {t} for the time's and {c} for the channel, such as _z{z}_{c}."
        )

    def translated(number: int, piece: str) -> str:
        if number % 2 == 0:
            return re.escape(piece)
        name = piece[1:-1].lower()
        return f"(?P<{name}>{FIELDS[name]})" if piece.startswith("{") else "([^/]*?)"

    # A field at the start must not lose its beginning to what comes before.
    start = "" if pieces[0] else r"(?<![^/])" if fields[0] == "c" else r"(?<!\d)"
    body = "".join(itertools.starmap(translated, enumerate(pieces)))
    return re.compile(rf"(.*){start}{body}(.*)", re.IGNORECASE | re.DOTALL)


def join(files: Sequence[Found], pattern: str) -> Joined:
    """Files whose paths differ only in the pattern's fields make one image."""
    expression, result = compiled(pattern), Joined()
    axes = [name for name in FIELDS if name in expression.groupindex]
    kept = [n for n in range(1, expression.groups + 1) if n not in expression.groupindex.values()]
    groups: dict[tuple[str, str], list[tuple[Place, Path]]] = defaultdict(list)
    for path, relative in files:
        if (match := expression.fullmatch(stem(str(relative)))) is None:
            result.rest.append((path, relative))
            continue
        root = path.parents[len(relative.parts) - 1]
        name = _name([match[n] for n in kept], root)
        place = tuple(str(int(match[axis])) if match[axis].isdecimal() else match[axis] for axis in axes)
        groups[str(root), name].append((place, path))
    for (_, name), members in groups.items():
        try:
            location = _location(members, axes)
        except RtmError as error:
            result.problems[members[0][1]] = f"{name} cannot be joined: {error}"
            continue
        result.images.append((location, PurePosixPath(name)))
        for axis, labels in location.grid:
            if axis != "C" and len({int(b) - int(a) for a, b in itertools.pairwise(labels)}) > 1:
                result.notes.append(f"The {axis.lower()} numbers of {name} have gaps, which are closed up.")
    return result


def _name(pieces: list[str], root: Path) -> str:
    """What the pattern leaves of a path. If that is only a folder, the folder's name."""
    name = pieces[0]
    for piece in filter(None, (piece.lstrip(SEPARATORS) for piece in pieces[1:])):
        name += piece if not name or name[-1] in SEPARATORS else f"_{piece}"
    return name.strip(SEPARATORS) or root.name or "image"


def _location(members: list[tuple[Place, Path]], axes: list[str]) -> Location:
    by_place: dict[Place, Path] = {}
    for place, path in members:
        if (other := by_place.setdefault(place, path)) != path:
            raise RtmError(
                f"{path} and {other.name} fit the same place. Move one away, or change the pattern."
            )
    labels = [tuple(sorted(dict.fromkeys(own), key=natural_key)) for own in zip(*by_place, strict=True)]
    if lacking := math.prod(map(len, labels)) - len(by_place):
        place = next(place for place in itertools.product(*labels) if place not in by_place)
        where = ", ".join(f"{axis} = {label}" for axis, label in zip(axes, place, strict=True))
        where += f" and {lacking - 1:,} more" if lacking > 1 else ""
        raise RtmError(
            f"beside {members[0][1]} there is no file for {where}. Put it back, or change the pattern."
        )
    grid = tuple((axis.upper(), own) for axis, own in zip(axes, labels, strict=True))
    return Location.of([by_place[place] for place in itertools.product(*labels)], grid=grid)
