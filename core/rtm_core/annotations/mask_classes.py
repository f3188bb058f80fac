"""What the values of a set of masks mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from rtm_core.annotations.mask_files import COLOR, VOC_COLORS
from rtm_core.annotations.tables import ClassList
from rtm_core.errors import RtmError
from rtm_core.images.finding import folded
from rtm_core.limits import MAX_CLASSES

VOID = 255
UNLABELLED = ("", "unlabelled", "unlabeled")
"""Answers to what 0 is that keep it unlabelled."""
IGNORED = (*UNLABELLED, "__ignore__", "ignore", "void")
"""Names that class lists give to 0 where it is no class."""
ZERO_NAMES = (*IGNORED, "background", "bg", "none", "unknown", "__background__")
"""Lists that start with one of these are often counted from 0."""
LABELME_START = ["__ignore__", "_background_"]
"""The names of -1 and 0, with one or both of which labelme's lists start."""
STROKES = 0.8
"""Masks with more than this share of 0 are strokes, whose 0 is unlabelled."""


class AmbiguousZero(RtmError):
    """The masks hold one value besides 0, so 0 may be a class or unlabelled. Answer with `zero_is`."""


class AmbiguousMasks(RtmError):
    """The masks can be read in two ways. Answer with one of `answers` for the import's `setting`."""

    def __init__(self, question: str, setting: str, answers: dict[str, str]) -> None:
        super().__init__(question, setting, answers)
        self.question, self.setting = question, setting
        self.answers = answers
        """What each value of the setting would mean."""

    def __str__(self) -> str:
        flag = "--" + self.setting.replace("_", "-")
        ways = ", or ".join(f"{flag} {value} ({meaning})" for value, meaning in self.answers.items())
        remark = (
            " Naming the first class in --zero-is also counts from 0." if self.setting == "count_from" else ""
        )
        return f"{self.question} Give {ways}.{remark}"


@dataclass
class MaskClasses:
    """Classes by id, and the id for each stored value. Values not listed are unlabelled."""

    ids: dict[int, int] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    colors: dict[int, str] = field(default_factory=dict)
    named: set[int] = field(default_factory=set)
    """The ids whose names the user gave; the others are called after their value or colour."""
    values: dict[int, list[str]] = field(default_factory=dict)
    """By id, the values or colours that the files have for it, as text."""
    notes: list[str] = field(default_factory=list)

    def add(self, wanted_id: int, name: str, given: bool, color: str | None = None) -> int:
        """Keeps the wanted id if a label can hold it, and else takes the next that is free."""
        name = name.encode(errors="replace").decode()  # JSON can hold halves of characters.
        if same := [known for known, other in self.names.items() if other == name]:
            return same[0]
        free = [known for known in range(1, MAX_CLASSES + 1) if known not in self.names]
        if not free:
            raise RtmError(f"The masks have more than {MAX_CLASSES} classes, which is the limit. Merge some.")
        if wanted_id not in free:
            wanted_id = next((known for known in free if known > max(self.names, default=0)), free[0])
        self.names[wanted_id] = name
        if given:
            self.named.add(wanted_id)
        if color:
            self.colors[wanted_id] = color
        return wanted_id


def zero_class_of(zero_is: str | None) -> str | None:
    """The name of the class of 0, if the answer is not that it is unlabelled."""
    return None if zero_is is None or zero_is.strip().lower() in UNLABELLED else zero_is.strip()


def counted(classes: ClassList, count_from: str) -> ClassList:
    """The list with values of its own, if the user or its first names say where it starts."""
    start = list(classes.names.values())[:2]
    if not classes.by_position:
        return classes
    if count_from != "1" and start == LABELME_START:
        return _shifted(classes, 2)
    if count_from == "0" or (count_from == "ask" and start[:1] == LABELME_START[1:]):
        return _shifted(classes, 1)
    return classes


def _shifted(classes: ClassList, by: int) -> ClassList:
    names, colors = (
        {n - by: text for n, text in own.items() if n >= by} for own in (classes.names, classes.colors)
    )
    return replace(classes, names=names, colors=colors, by_position=False)


def interpret(
    seen: Mapping[int, Path],
    zero_share: float,
    voc_palette: bool,
    classes: ClassList,
    zero_is: str | None,
    count_from: str,
) -> MaskClasses:
    """`seen` has every stored value, with a file that holds it. `zero_share` is that of the pixels with 0."""
    meanings = MaskClasses()
    classes = counted(classes, count_from)
    numbers, voc_colors = _numbered(seen, classes)
    by_order = classes.by_position and not (classes.colors and numbers != {value: value for value in seen})
    found = set(numbers.values()) - {0}
    voc = (voc_palette or voc_colors) and VOID in found and VOID not in classes.names
    if zero_is is None and 0 in classes.names:
        zero_is = "" if classes.names[0].lower() in IGNORED else classes.names[0]
    elif zero_is is None and voc:
        zero_is = "background"
    zero_class = zero_class_of(zero_is)
    if by_order and count_from == "ask" and _starts_at_zero(classes.names, found, zero_share, zero_is):
        meanings.notes.append(f"The class list starts with {classes.names[1]}, so it is counted from 0.")
        classes = _shifted(classes, 1)
    names = {number: name for number, name in classes.names.items() if number}
    if voc or _is_void(found, names, zero_class):
        found.discard(VOID)
        meanings.notes.append("The value 255 is ignored, as in PASCAL VOC.")
    if zero_is is None and len(found) == 1 and 0 in numbers.values():
        raise AmbiguousZero(
            f"{seen[max(seen)]} and the other masks hold one value besides 0, so 0 could be a class. "
            "Give --zero-is NAME if it is (such as background), or --zero-is unlabelled."
        )
    others = [name for name in names.values() if name != zero_class]
    if len(found) == len(others) == 1 and not found <= set(names) and (by_order or found == {VOID}):
        names = {min(found): others[0]}  # The one class of a 0/255 mask is 255.
    if names and (unnamed := [value for value, number in numbers.items() if number in found - set(names)]):
        raise RtmError(
            f"{seen[unnamed[0]]} holds {_described(unnamed[0])}, which the class list does not name. "
            "Add a line for it: the nth name is the class of value n."
        )
    colors = {number: _hex(value) for value, number in numbers.items() if _is_coloured(seen) and number}
    colors |= classes.colors
    ids = {}
    for number in sorted(found | set(names)):
        fallback = colors[number] if number in colors and not voc_colors else f"class {number}"
        ids[number] = meanings.add(number, names.get(number, fallback), number in names, colors.get(number))
    if zero_class:
        ids[0] = meanings.add(0, zero_class, True)
    meanings.ids = {value: ids[number] for value, number in numbers.items() if number in ids}
    for value, id in meanings.ids.items():
        meanings.values.setdefault(id, []).append(_hex(value) if _is_coloured(seen) else str(value))
    return meanings


def is_by_color(
    shown: Mapping[tuple[int, int], Path], classes: ClassList, count_from: str, read_by: str
) -> bool:
    """Whether palette masks go by their colours. `shown` has a file for each (index, colour)."""
    if read_by != "ask":
        return read_by == "color"
    classes = counted(classes, count_from)
    listed = {color: number for number, color in classes.colors.items()}
    by_color = {
        pair: listed.get(_hex(pair[1])) for pair in shown if pair[0] != VOID or _hex(pair[1]) in listed
    }
    if listed and all(number is not None or 0 in pair for pair, number in by_color.items()):
        differing = [pair for pair, number in by_color.items() if (number or 0) != pair[0]]
        if not differing:
            return False
        index, color = pair = max(differing)
        unlisted = any(index and index not in classes.names for index, _ in by_color)
        from_zero = classes.by_position and all(number == i + 1 for (i, _), number in by_color.items())
        if classes.for_colors or unlisted or from_zero:
            return True
        question = f"{shown[pair]} shows its index {index} as {_hex(color)}, and the class list has both."
        index_is, color_is = (
            classes.names.get(number or 0, "unlabelled") for number in (index, by_color[pair])
        )
        raise AmbiguousMasks(
            question, "read_by", {"index": f"it is {index_is}", "color": f"it is {color_is}"}
        )
    # Programs that pack each file's palette give one colour several indices.
    indices: dict[int, tuple[int, Path]] = {}
    for (index, color), path in shown.items():
        other, other_path = indices.setdefault(color, (index, path))
        if other != index and other_path != path and any(i == index and c != color for i, c in shown):
            question = (
                f"The colour {_hex(color)} is the index {other} in {other_path}, but {index} in {path.name}."
            )
            answers = {"color": "a colour is one class in all files", "index": "an index is"}
            raise AmbiguousMasks(question, "read_by", answers)
    return False


def _is_coloured(seen: Mapping[int, Path]) -> bool:
    return max(seen, default=0) >= COLOR


def _rgb(value: int) -> int:
    return value - COLOR if value >= COLOR else (value & 255) * 0x010101


def _hex(value: int) -> str:
    return f"#{_rgb(value):06x}"


def _described(value: int) -> str:
    return f"the colour {_hex(value)}" if value >= COLOR else f"the value {value}"


def _numbered(seen: Mapping[int, Path], classes: ClassList) -> tuple[dict[int, int], bool]:
    """The number that each stored value stands for, and whether it was read off VOC's colours."""
    values = sorted(seen)
    listed = {color: number for number, color in classes.colors.items()}
    listed_greys = all(value < 256 and _hex(value) in listed for value in values if value)
    if not _is_coloured(seen) and (set(values) - {0} <= set(classes.names) or not listed_greys):
        return {value: value for value in values}, False
    if listed:
        if strangers := [value for value in values if value and _hex(value) not in listed]:
            raise RtmError(
                f"{seen[strangers[0]]} holds the colour {_hex(strangers[0])}, which the class list lacks. "
                "Add a line for it."
            )
        if twins := [
            c for c in map(_hex, values) if len({classes.names[n] for n in _having(c, classes)}) > 1
        ]:
            sharing = " and ".join(classes.names[number] for number in _having(twins[0], classes))
            raise RtmError(f"The class list gives {sharing} the one colour {twins[0]}. Keep one of them.")
        # Black that is not listed is unlabelled, also where the list has another colour for 0.
        own = {value: listed[_hex(value)] for value in values if _hex(value) in listed}
        return own if 0 in classes.colors else dict.fromkeys(values, 0) | own, False
    voc = {color: index for index, color in enumerate(VOC_COLORS) if index <= 20 or index == VOID}
    if all(_rgb(value) in voc for value in values):
        return {value: voc[_rgb(value)] for value in values}, True
    coloured = sorted(filter(None, values), key=_rgb)
    if classes.names:
        raise RtmError(
            f"{seen[values[-1]]} is a colour mask, and the class list does not say which colour is which. "
            f"Give it the columns name,color; the colours are {', '.join(map(_hex, coloured[:12]))}."
        )
    return {value: coloured.index(value) + 1 if value else 0 for value in values}, False


def _is_void(found: set[int], names: Mapping[int, str], zero_class: str | None) -> bool:
    """255 beside small class numbers marks pixels to ignore; in 0/255 or 0/128/255 it is a class."""
    others = found - {VOID}
    if VOID not in found or VOID in names or not others:
        return False
    return others <= set(names) if names else zero_class is not None and max(others) < 64


def _having(color: str, classes: ClassList) -> list[int]:
    return [number for number, own in classes.colors.items() if own == color]


def _starts_at_zero(
    names: Mapping[int, str], found: set[int], zero_share: float, zero_is: str | None
) -> bool:
    """Whether the first name is that of 0. If both ways of counting fit and 0 is a likely class, ask."""
    highest = max(found - {VOID}, default=0)
    if not names or highest >= max(names):
        return False
    first = names[1]
    if zero_is and folded(first) == folded(zero_is.strip()):
        return True
    usual = first.lower() in ZERO_NAMES
    one_short = highest == max(names) - 1 and 0 < zero_share <= STROKES
    if highest and (usual or (one_short and zero_is is None)):
        raise AmbiguousMasks(
            f"The class list has {len(names)} names, and the masks' values go only to {highest}, so it may "
            "count from 0.",
            "count_from",
            {"0": f"0 is {first}, and 1 is {names[2]}", "1": f"1 is {first}"},
        )
    return False
