"""Buttons and menus that always carry a tooltip, and say why when they are disabled."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtCore import QObject, QTimer
from qtpy.QtGui import QAction, QColor, QIcon, QPixmap
from qtpy.QtWidgets import QHBoxLayout, QMenu, QPushButton, QWidget

from rtm_napari.widgets.text import caption, tooltip

if TYPE_CHECKING:
    from rtm_core.project import Class

_PURPOSE = "rtm_purpose"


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


def delay(parent: QObject, call: Callable[[], object], milliseconds: int = 0) -> QTimer:
    """A timer that calls once, however often it was started meanwhile."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(call)
    return timer
