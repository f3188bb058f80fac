"""Class lists in the forms that CVAT, QuPath and COCO write, as rows of a name, a value and a colour."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from rtm_core.errors import RtmError

LABEL_MAP = re.compile(
    r"(?P<name>[^:]+):\s*((?P<color>\d+\s*,\s*\d+\s*,\s*\d+)\s*(:[^:]*){0,2}|:[^:]*:[^:]*)"
)
"""A line of the labelmap.txt of CVAT's segmentation masks and PASCAL VOC exports."""
LABEL_COLOR = re.compile(r"(?P<color>\d+\s+\d+\s+\d+)\s+(?P<name>\S.*)")
"""A line of the label_colors.txt of its CamVid and Cityscapes exports."""


class Listed(NamedTuple):
    name: str
    value: int | None = None
    color: str | None = None


def color_of(value: Any) -> str | None:
    """As "#rrggbb", from that, from [red, green, blue] or from Java's packed number; else None."""
    match value:
        case int():
            return f"#{value & 0xFFFFFF:06x}"
        case [int() as red, int() as green, int() as blue, *_] if 0 <= red | green | blue <= 255:
            return f"#{red:02x}{green:02x}{blue:02x}"
        case str() if re.fullmatch(r"#[0-9a-fA-F]{6}", value):
            return value.lower()
    return None


def cvat_list(path: Path, text: str) -> list[Listed]:
    """Empty unless the text is one of CVAT's lists. The index masks that go with those count from 0."""
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    lines = {number: line for number, line in numbered if line and not line.startswith("#")}
    for pattern, example in ((LABEL_MAP, "sky:0,128,255::"), (LABEL_COLOR, "0 128 255 sky")):
        found = {number: match for number, line in lines.items() if (match := pattern.fullmatch(line))}
        if 2 * len(found) <= len(lines) and not (pattern is LABEL_MAP and "label:color_rgb" in text):
            continue
        if odd := lines.keys() - found.keys():
            raise RtmError(f"{path}, line {min(odd)} is not as CVAT writes a class. Write it like {example}")
        return [
            Listed(
                each["name"].strip(), value, color_of([*map(int, re.findall(r"\d+", each["color"] or ""))])
            )
            for value, each in enumerate(found.values())
        ]
    return []


def json_list(content: Any) -> list[Listed]:
    match content:
        case {"categories": list() as entries}:
            return [Listed(str(e["name"]), int(e["id"]), color_of(e.get("color"))) for e in entries]
        case {"label_map": dict() as names}:  # CVAT's dataset_meta.json
            colors = dict(enumerate(content.get("segmentation_colors", ())))
            return [Listed(str(n), int(v), color_of(colors.get(int(v)))) for v, n in names.items()]
        # QuPath's classes.json, and CVAT's raw labels, whose ids are its database's and not mask values.
        case {"pathClasses": list() as entries} | {"labels": list() as entries} | (list() as entries):
            named = ({"name": entry} if isinstance(entry, str) else entry for entry in entries)
            return [Listed(str(e["name"]), None, color_of(e.get("color"))) for e in named]
    raise ValueError("it has no categories, labels or pathClasses")
