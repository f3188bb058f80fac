"""Users' text shown as text, never as markup, and words for counts."""

import html
from collections.abc import Iterable

from napari.utils.notifications import show_warning
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel


def tooltip(text: str) -> str:
    """Tooltip markup that shows `text` literally, wrapped."""
    return "<qt>" + html.escape(text).replace("\n", "<br>") + "</qt>"


def literal(text: str) -> str:
    """Text for napari's notifications, which would take <b> for markup. The joiner is invisible."""
    return text.replace("<", "<\N{WORD JOINER}")


def warn_skipped(reasons: Iterable[str], most: int = 4) -> None:
    """Tell the user of the files that were left out, if there are any."""
    if lines := list(reasons):
        more = [f"and {len(lines) - most:,} more."] if len(lines) > most else []
        show_warning(literal("\n".join([f"Left out {plural(len(lines), 'file')}:", *lines[:most], *more])))


def caption(text: str) -> str:
    """Text for a button, tab or menu entry, where a lone & would mark a shortcut."""
    return text.replace("&", "&&")


def plural(count: int, noun: str, nouns: str = "") -> str:
    """For example "1 image" or "1,200 images"."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def plain_label(text: str = "", wrap: bool = True) -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    label.setText(text)
    return label
