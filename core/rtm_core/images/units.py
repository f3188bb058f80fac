"""Units of length, which every format spells its own way."""

MICROMETRES = {"Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "inch": 25400.0, "m": 1e6, "km": 1e9}
SPELLINGS = {
    **dict.fromkeys(["um", "μm", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"], "µm"),
    **dict.fromkeys(["", "pixel", "pixels", "px", "dimensionless"]),
    **dict.fromkeys(["angstrom", "\\u00c5"], "Å"),
    "nanometer": "nm",
    "millimeter": "mm",
    "centimeter": "cm",
    "meter": "m",
    "kilometer": "km",
}


def unit_symbol(name: object) -> str | None:
    """The usual symbol; None for no unit or for pixels."""
    text = str(name or "").strip()
    return SPELLINGS.get(text.lower(), text)
