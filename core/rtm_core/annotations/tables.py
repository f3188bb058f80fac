"""Class lists and category tables as people and spreadsheets save them, and tables safe to open in one."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rtm_core.annotations.documents import read_bytes, read_json, understanding
from rtm_core.annotations.pairing import NameIndex
from rtm_core.annotations.tool_lists import Listed, cvat_list, json_list
from rtm_core.atomic import atomic_write
from rtm_core.errors import RtmError
from rtm_core.images.finding import folded
from rtm_core.limits import MAX_CLASSES, MAX_TABLE_BYTES

SEPARATORS = ",;\t|"
LONGEST_CLASS_LIST = 2**20
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
CLASS_COLUMNS = {
    "name": ("name", "class", "classname", "label", "labelname", "classes", "names"),
    "id": ("id", "value", "index", "classid", "labelid", "maskvalue", "pixelvalue"),
    "color": ("color", "colour", "hex"),
    "r": ("r", "red"),
    "g": ("g", "green"),
    "b": ("b", "blue"),
}
CATEGORY_COLUMNS = {
    "image": ("image", "file", "filename", "imagename", "path"),
    "category": ("category", "class", "label"),
}
Row = tuple[int, dict[str, str]]
"""A line number, and the cells by column."""


@dataclass(frozen=True)
class ClassList:
    """Names, and colours as "#rrggbb", by mask value."""

    names: dict[int, str]
    colors: dict[int, str] = field(default_factory=dict)
    by_position: bool = False
    """Whether the values come from the order of the names, rather than from a column."""
    for_colors: bool = False
    """Whether its tool says that colours tell the classes apart, whatever a palette's order."""

    @classmethod
    def of(cls, classes: "ClassList | Sequence[str] | Path | str | None") -> "ClassList":
        """From a file, or from names in order."""
        if isinstance(classes, Path | str):
            return read_class_list(classes)
        if isinstance(classes, ClassList):
            return classes
        return cls(dict(enumerate(classes or (), 1)), by_position=True)


def read_class_list(path: Path | str) -> ClassList:
    """One name a line, the nth for mask value n; a table with `name`, and `id` or `color` or both; or
    a list as CVAT, QuPath or COCO write it."""
    path = Path(path)
    if path.suffix.lower() == ".json":
        with understanding(path, "a class list"):
            return _class_list(path, json_list(read_json(path)))
    text = _text(path)
    if len(text) > LONGEST_CLASS_LIST:
        raise RtmError(
            f"{path} is too long for a class list. Give 1 to {MAX_CLASSES} names, one on each line."
        )
    if listed := cvat_list(path, text):
        return replace(_class_list(path, listed), for_colors=True)
    rows = _table(path, text, CLASS_COLUMNS, {"name"}) or _bare_list(path, text)
    names: dict[int, str] = {}
    for position, (line, cells) in enumerate(rows, 1):
        value = _whole_number(path, line, cells["id"]) if "id" in cells else None
        first = names.setdefault(position if value is None else value, cells["name"])
        if value == 0 and first != cells["name"]:  # An export's background classes cannot be told apart.
            cells = {"name": "unlabelled"}
        elif not cells["name"] or first != cells["name"]:
            raise RtmError(f"{path}, line {line}: each value needs exactly one name. Mend that line.")
        listed.append(Listed(cells["name"], value, _color(path, line, cells)))
    return _class_list(path, listed)


def _class_list(path: Path, listed: list[Listed]) -> ClassList:
    by_value = {place if each.value is None else each.value: each for place, each in enumerate(listed, 1)}
    names = {value: each.name for value, each in by_value.items()}
    if not names or len(set(names.values())) > MAX_CLASSES:
        raise RtmError(f"{path} has {len(names)} class names. Give 1 to {MAX_CLASSES}, one on each line.")
    colors = {value: each.color for value, each in by_value.items() if each.color}
    return ClassList(names, colors, by_position=listed[0].value is None)


def _bare_list(path: Path, text: str) -> list[Row]:
    """One column: names, or lines such as `3,sky`. Blank lines do not count."""
    lines = [(n, line.strip(SEPARATORS + " \xa0")) for n, line in enumerate(text.split("\n"), 1)]
    lines = [(n, line) for n, line in lines if line]
    first = {_heading(cell) for cell in re.split(f"[{SEPARATORS}]", lines[0][1])} if lines else set()
    if len(first) > 1 and first & {*CLASS_COLUMNS["id"], *CLASS_COLUMNS["color"]}:
        raise RtmError(f"{path} is a table with no classes in a column headed name. Add them.")
    if first and first <= set(CLASS_COLUMNS["name"]):
        del lines[0]
    numbered = [(n, re.fullmatch(r"(\d+)\s*[,;:=\t]\s*(.+)", line)) for n, line in lines]
    if all(found for _, found in numbered):
        return [(n, {"id": found[1], "name": _unquoted(found[2])}) for n, found in numbered if found]
    if len(lines) == 1:
        separator = max(SEPARATORS, key=lines[0][1].count)
        return [(n, {"name": cell}) for n, cells in _rows(path, text, separator) for cell in cells if cell]
    return [(n, {"name": _unquoted(line)}) for n, line in lines]


def _unquoted(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] == '"'
    return _plain(text[1:-1].replace('""', '"') if quoted else text)


def _whole_number(path: Path, line: int, text: str) -> int:
    if found := re.fullmatch(r"\+?(\d{1,9})([.,]0{1,2})?", text):
        return int(found[1])
    raise RtmError(f"{path}, line {line}: {text!r} is not a mask value. Write a whole number, such as 3.")


def _color(path: Path, line: int, cells: dict[str, str]) -> str | None:
    text = cells.get("color") or " ".join(cells.get(column, "") for column in "rgb").strip()
    if found := re.fullmatch(r"#?([0-9a-fA-F]{6})", text):
        return "#" + found[1].lower()
    parts = [int(part) for part in re.findall(r"\d+", text)]
    if len(parts) == 3 and max(parts) < 256 and "#" not in text:
        return "#" + bytes(parts).hex()
    if text:
        raise RtmError(f"{path}, line {line}: {text!r} is not a colour. Write it as #ff8000 or 255 128 0.")
    return None


def read_categories(path: Path | str) -> dict[str, str]:
    """The category of each image, as the file spells it. Rows with no category are left out.

    Categories that differ only in letter case are one, spelled as it first appears.
    """
    path = Path(path)
    rows = _table(path, _text(path), CATEGORY_COLUMNS, {"image", "category"})
    if not any(cells["category"] for _, cells in rows):
        raise RtmError(f"{path} has no categories under a header image,category. Add the header and rows.")
    categories: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for line, cells in rows:
        image, category = cells["image"], spellings.setdefault(folded(cells["category"]), cells["category"])
        if category and (not image or categories.setdefault(image, category) != category):
            cause = f"{image} already has the category {categories[image]}" if image else "the image is blank"
            raise RtmError(f"{path}, line {line}: {cause}. Give each image one row.")
    return categories


def pair_categories(path: Path | str, names: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Categories by image name, and the file's entries that match no image."""
    names = list(names)
    index = NameIndex(names)
    # Spreadsheets turn an image called 0042 into the number 42.
    numbers = NameIndex(f"{name}/{int(name)}" for name in names if name.isdecimal())
    paired: dict[str, str] = {}
    unpaired = []
    for image, category in read_categories(path).items():
        found = index.matches(image) or [match.split("/")[0] for match in numbers.matches(image)]
        if len(found) > 1:
            raise RtmError(f"{path}: {image} could be {' or '.join(found[:3])}. Write one of those.")
        if not found:
            unpaired.append(image)
        elif paired.setdefault(found[0], category) != category:
            raise RtmError(f"{path} gives {found[0]} two categories. Keep one of its rows.")
    return paired, unpaired


def _text(path: Path) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(read_bytes(path, MAX_TABLE_BYTES)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise RtmError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    return re.sub(r"\Asep=.(?=\n)", "", text)


def _rows(path: Path, text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [_plain(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise RtmError(f"{path}, line {reader.line_num}: {error}. Save it as CSV UTF-8.") from error
    return [(line, cells) for line, cells in rows if any(cells)]


def _table(path: Path, text: str, columns: Mapping[str, Sequence[str]], needed: set[str]) -> list[Row]:
    """The rows below the first line that holds the needed headings; none if there is no such line."""
    meanings = {spelling: column for column, spellings in columns.items() for spelling in spellings}
    for separator in sorted(SEPARATORS, key=text.count, reverse=True):
        rows = _rows(path, text, separator)
        for start, (_, header) in enumerate(rows[:10]):
            words = [_heading(cell) for cell in header]
            places = {meanings[word]: words.index(word) for word in reversed(meanings) if word in words}
            if needed <= set(places) and sum(map(bool, header)) > 1 and (len(places) > 1 or start == 0):
                body = [(line, cells) for line, cells in rows[start + 1 :] if cells != header]
                return [(line, _cells(path, line, cells, places, len(header))) for line, cells in body]
    return []


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _cells(path: Path, line: int, cells: list[str], places: Mapping[str, int], width: int) -> dict[str, str]:
    if any(cells[width:]) or any("\n" in cells[place] for place in places.values() if place < len(cells)):
        raise RtmError(f"{path}, line {line} does not fit the header. Check its separators and quotes.")
    return {column: cells[place] if place < len(cells) else "" for column, place in places.items()}


def _plain(cell: str) -> str:
    """Undoes `spreadsheet_text`."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def spreadsheet_text(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers stay as they are."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def write_table(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV whose first row is the header."""
    text = io.StringIO()
    csv.writer(text).writerows([spreadsheet_text(cell) for cell in row] for row in rows)
    content = text.getvalue()
    with atomic_write(path, durable=False) as temporary:
        # Excel needs the byte order mark to read other scripts; plain ASCII is kept free of it.
        temporary.write_text(content, encoding="ascii" if content.isascii() else "utf-8-sig", newline="")
