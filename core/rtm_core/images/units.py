"""Units of length, which every format spells its own way, and pixel sizes as users type them."""

import math
import re
from typing import Self

from pydantic import PositiveFloat, field_validator

from rtm_core.errors import RtmError
from rtm_core.settings import Settings

MICROMETRES = {
    **{"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "dm": 1e5, "m": 1e6, "km": 1e9},
    **{"inch": 25_400.0, "ft": 304_800.0},
}
PREFIXES = {"pico": "p", "nano": "n", "micro": "µ", "milli": "m", "centi": "c", "deci": "d", "kilo": "k"}
SPELLINGS = {
    **{symbol.lower(): symbol for symbol in MICROMETRES},
    **{f"{word}{base}": f"{letter}m" for word, letter in PREFIXES.items() for base in ("meter", "metre")},
    **dict.fromkeys(["meter", "metre"], "m"),
    **dict.fromkeys(["um", "μm", "\\u00b5m", "micron"], "µm"),
    **dict.fromkeys(["a", "angstrom", "ångström", "\\u00c5"], "Å"),
    **dict.fromkeys(["in", "inches"], "inch"),
    **dict.fromkeys(["foot", "feet"], "ft"),
}
Length = tuple[object, object]
"""A number and its unit, as a header has them."""
_LENGTH = re.compile(r"((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*([^\W\d]*)\.?", re.IGNORECASE)


def unit_symbol(name: object) -> str | None:
    """The usual symbol of a length. None for anything else, such as "pixel", "a.u." or "reference frame"."""
    text = str(name or "").strip().lower()
    return SPELLINGS.get(text) or (SPELLINGS.get(text.removesuffix("s")) if len(text) > 4 else None)


def converted(length: object, unit: object, into: str) -> float | None:
    """A length from a file's header in another unit. None unless it is a positive number with a real unit."""
    try:
        value = float(str(length)) * (MICROMETRES[unit_symbol(unit) or ""] / MICROMETRES[into])
    except (KeyError, ValueError):
        return None
    # Nine digits drop the error of a conversion, and of storing a size as a ratio of integers.
    return float(f"{value:.9g}") if 0 < value < math.inf else None


class PixelSize(Settings):
    """The size of a pixel on the specimen or the ground."""

    width: PositiveFloat
    height: PositiveFloat
    unit: str
    spacing: PositiveFloat | None = None
    """Between z planes."""

    @field_validator("unit")
    @classmethod
    def _symbol(cls, name: str) -> str:
        if (symbol := unit_symbol(name)) is None:
            raise ValueError("not a unit of length")
        return symbol

    @classmethod
    def of(
        cls, height: Length, width: Length, depth: Length = (None, None), into: str | None = None
    ) -> Self | None:
        """In the unit `into`, or else the width's. None without a real width."""
        unit = into or unit_symbol(width[1]) or ""
        if (across := converted(*width, unit)) is None:
            return None
        return cls(
            width=across,
            height=converted(*height, unit) or across,
            unit=unit,
            spacing=converted(*depth, unit),
        )

    @classmethod
    def parse(cls, text: str) -> Self:
        """From "0.5 µm", or from the width, height and plane spacing, as in "0.5 x 0.5 x 2 um"."""
        bare = re.sub(r"\s*(/|per )\s*(px|pixel|voxel)s?$", "", text.strip(), flags=re.IGNORECASE)
        found = [_LENGTH.fullmatch(part.strip()) for part in re.split(r"[x×X*]", bare)]
        pairs = [(match[1], match[2]) for match in found if match]
        if doubtful := [number for number, _ in pairs if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number)]:
            number = doubtful[0]
            raise RtmError(
                f"The pixel size {number} could be {number.replace(',', '.')} or {number.replace(',', '')}. "
                "Write it without the comma."
            )
        last = pairs[-1][1] if pairs else ""
        unit = unit_symbol(pairs[0][1] or last) if pairs else None
        sizes = [
            size for n, own in pairs if (size := converted(n.replace(",", "."), own or last, unit or ""))
        ]
        if unit is None or not len(found) == len(sizes) <= 3:
            raise RtmError(
                f"{text!r} is not a pixel size. Give a number above 0 and its unit, such as 0.5um or 2m, "
                "or the width, height and plane spacing, such as 0.5x0.5x2um."
            )
        return cls(width=sizes[0], height=sizes[:2][-1], unit=unit, spacing=next(iter(sizes[2:]), None))

    def __str__(self) -> str:
        width, height = f"{self.width:.5g}", f"{self.height:.5g}"
        sizes = [width, height, f"{self.spacing:.5g}"] if self.spacing else dict.fromkeys([width, height])
        return f"{' × '.join(sizes)} {self.unit}"
