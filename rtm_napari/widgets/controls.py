"""Small widgets that show users' text as text, never as markup, and always carry a tooltip."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from napari.utils.notifications import show_warning
from qtpy.QtCore import Qt
from qtpy.QtGui import QAction, QColor, QIcon, QPixmap
from qtpy.QtWidgets import QHBoxLayout, QLabel, QMenu, QPushButton, QWidget

if TYPE_CHECKING:
    from rtm_core.project import Class

_PURPOSE = "rtm_purpose"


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


def explain(control: QWidget | QAction, purpose: str) -> None:
    """Give a control its tooltip, which `enable` keeps."""
    control.setProperty(_PURPOSE, purpose)
    control.setToolTip(tooltip(purpose))


def enable(control: QWidget | QAction, why_not: str | None) -> None:
    """Enable a control if `why_not` is empty; otherwise disable it, with the reason in its tooltip."""
    control.setEnabled(not why_not)
    control.setToolTip(tooltip("\n\n".join(filter(None, (why_not, control.property(_PURPOSE))))))


def button(text: str, purpose: str, clicked: Callable[[], object] | None = None) -> QPushButton:
    made = QPushButton(caption(text))
    explain(made, purpose)
    if clicked:
        made.clicked.connect(lambda *_: clicked())
    return made


def menu_button(text: str, purpose: str) -> tuple[QPushButton, QMenu]:
    """A button and the empty menu that it opens."""
    made = button(text, purpose)
    menu = QMenu(made)
    attach_menu(made, menu)
    return made, menu


def attach_menu(control: QPushButton, menu: QMenu) -> None:
    menu.setToolTipsVisible(True)
    control.setMenu(menu)
    # napari's theme draws the arrow over the text.
    control.setStyleSheet(
        "QPushButton { padding-right: 15px; }"
        "QPushButton::menu-indicator { subcontrol-origin: border; subcontrol-position: right center; }"
    )


def action(menu: QMenu, text: str, purpose: str, triggered: Callable[[], object]) -> QAction:
    """Add an entry to a menu."""
    made = QAction(caption(text), menu)
    explain(made, purpose)
    made.triggered.connect(lambda *_: triggered())
    menu.addAction(made)
    return made


def list_classes(
    menu: QMenu, classes: Iterable[Class], purpose: str, picked: Callable[[str], object]
) -> None:
    """Start a menu anew with an entry for each class, which passes on the class's name."""
    menu.clear()
    for one in classes:
        action(menu, one.name, purpose, partial(picked, one.name)).setIcon(swatch(one.color))
    menu.addSeparator()


def row(*widgets: QWidget, stretch: QWidget | None = None) -> QHBoxLayout:
    """Widgets side by side; `stretch` takes the spare width."""
    layout = QHBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, int(widget is stretch))
    return layout


def swatch(color: str, side: int = 14) -> QIcon:
    """A square of one colour."""
    pixmap = QPixmap(side, side)
    pixmap.fill(QColor(color))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon
