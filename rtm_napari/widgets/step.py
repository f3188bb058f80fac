"""The frame of one numbered step: a heading, its controls, and settings that are folded away."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QLayout, QPushButton, QVBoxLayout, QWidget

from rtm_napari.widgets.controls import button, row
from rtm_napari.widgets.text import plain_label


class Step(QWidget):
    unfolded = Signal()

    def __init__(self, number: int, title: str) -> None:
        super().__init__()
        self._number = plain_label(str(number), wrap=False)
        self._number.setObjectName("rtm_number")
        heading = plain_label(title, wrap=False)
        heading.setObjectName("rtm_heading")
        self.header = row(self._number, heading, stretch=heading)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(3)
        self._layout.addLayout(self.header)

    def add(self, part: QWidget | QLayout, stretch: int = 0) -> None:
        if isinstance(part, QWidget):
            self._layout.addWidget(part, stretch)
        else:
            self._layout.addLayout(part, stretch)

    def fold(self, text: str, purpose: str, content: QWidget) -> QPushButton:
        """Add content that a link in the heading shows and hides."""
        link = button(f"{text} ▸", purpose)
        link.setObjectName("rtm_link")
        link.setCheckable(True)
        link.toggled.connect(content.setVisible)
        link.toggled.connect(lambda open: link.setText(f"{text} {'▾' if open else '▸'}"))
        link.clicked.connect(lambda: self.unfolded.emit() if link.isChecked() else None)
        self.header.addWidget(link)
        self.add(content)
        content.hide()
        return link

    def set_next(self, is_next: bool) -> None:
        set_state(self._number, "next", is_next)


def set_state(widget: QWidget, state: str, on: bool) -> None:
    """Switch a property that the dock's style sheet colours, such as "next"."""
    if bool(widget.property(state)) != on:
        widget.setProperty(state, on)
        if style := widget.style():
            style.unpolish(widget)
            style.polish(widget)
