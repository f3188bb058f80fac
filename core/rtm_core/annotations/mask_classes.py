"""What the values of a set of masks mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rtm_core.annotations.mask_files import COLOR, VOC_COLORS
from rtm_core.annotations.tables import ClassList
from rtm_core.errors import RtmError
from rtm_core.limits import MAX_CLASSES

VOID = 255
UNLABELLED = ("", "unlabelled", "unlabeled")
"""Answers to what 0 is that keep it unlabelled."""


class AmbiguousZero(RtmError):
    """The masks hold one value besides 0, so 0 may be a class or unlabelled. Answer with `zero_is`."""


@dataclass
class MaskClasses:
    """Classes by id, and the id for each stored value. Values not listed are unlabelled."""

    ids: dict[int, int] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    colors: dict[int, str] = field(default_factory=dict)
    named: set[int] = field(default_factory=set)
    """The ids whose names the user gave; the others are called after their value or colour."""
    notes: list[str] = field(default_factory=list)

    def add(self, wanted_id: int, name: str, given: bool, color: str | None = None) -> int:
        """Keeps the wanted id if a label can hold it, and else takes the next that is free."""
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


def interpret(
    seen: Mapping[int, Path], voc_palette: bool, classes: ClassList, zero_is: str | None
) -> MaskClasses:
    """`seen` has every stored value, with a file that holds it."""
    meanings = MaskClasses()
    numbers, voc_colors = _numbered(seen, classes)
    found = set(numbers.values()) - {0}
    voc = (voc_palette or voc_colors) and VOID in found and VOID not in classes.names
    names = dict(classes.names)
    if zero_is is None:
        zero_is = names.get(0) or ("background" if voc else None)
    names.pop(0, None)
    zero_class = None if zero_is is None or zero_is.strip().lower() in UNLABELLED else zero_is.strip()
    if voc or _is_void(found, names, zero_class):
        found.discard(VOID)
        meanings.notes.append("The value 255 is ignored, as in PASCAL VOC.")
    if zero_is is None and len(found) == 1 and 0 in numbers.values():
        raise AmbiguousZero(
            f"{seen[max(seen)]} and the other masks hold one value besides 0, so 0 could be a class. "
            "Give --zero-is NAME if it is (such as background), or --zero-is unlabelled."
        )
    if classes.by_position:
        names = _fitted(names, found, zero_class, meanings)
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
        meanings.notes.append(f"The value 0 is the class {zero_class}.")
    meanings.ids = {value: ids[number] for value, number in numbers.items() if number in ids}
    return meanings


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
        return {value: listed.get(_hex(value), 0) for value in values}, False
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


def _fitted(
    names: dict[int, str], found: set[int], zero_class: str | None, meanings: MaskClasses
) -> dict[int, str]:
    """A list that starts with the class of 0 counts from 0, and the one class of a 0/255 mask is 255."""
    if names and names.get(1) == zero_class and (found == {VOID} or max(found, default=0) < max(names)):
        names = {number - 1: name for number, name in names.items() if number > 1}
        meanings.notes.append(f"The class list starts with {zero_class}, so it is counted from 0.")
    others = [name for name in names.values() if name != zero_class]
    if len(found) == len(others) == 1 and not found <= set(names):
        return {min(found): others[0]}
    return names
