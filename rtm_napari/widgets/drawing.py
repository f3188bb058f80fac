"""What the painted widgets have in common: theme colours, swatches and figures."""

import numpy as np
from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QFontMetrics, QImage, QPainter, QPalette
from qtpy.QtWidgets import QWidget

from rtm_core.arrays import Array

CENTRE = Qt.AlignmentFlag.AlignCenter
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
ACCENT = QColor("#2f9bf0")
"""Shows on both the dark and the light theme."""


def ink(widget: QWidget, opacity: float = 1) -> QColor:
    """The theme's text colour."""
    color = QColor(widget.palette().color(QPalette.ColorRole.WindowText))
    color.setAlphaF(opacity)
    return color


def ink_on(background: QColor) -> QColor:
    """Black or white, whichever reads better."""
    brightness = 0.299 * background.red() + 0.587 * background.green() + 0.114 * background.blue()
    return QColor("black" if brightness > 140 else "white")


def draw_text(painter: QPainter, box: QRect, text: str, align: Qt.AlignmentFlag = LEFT) -> None:
    """One line, shortened in the middle to fit, since topics and images differ at the end of their names."""
    fitted = QFontMetrics(painter.font()).elidedText(text, Qt.TextElideMode.ElideMiddle, box.width())
    painter.drawText(box, align, fitted)


def draw_message(painter: QPainter, widget: QWidget, text: str) -> None:
    """Say why a view is empty."""
    painter.setPen(ink(widget, 0.7))
    painter.drawText(
        widget.rect().adjusted(12, 4, -12, -4), int(CENTRE) | int(Qt.TextFlag.TextWordWrap), text
    )


def percent(share: float) -> str:
    """Never rounds a little down to nothing."""
    return "<1%" if 0 < share < 0.0095 else f"{share:.0%}"


def as_image(pixels: Array) -> QImage:
    """A copy of (h, w, 3) or (h, w, 4) bytes."""
    height, width, channels = pixels.shape
    layout = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_RGBA8888
    data = np.ascontiguousarray(pixels, np.uint8).tobytes()
    return QImage(data, width, height, width * channels, layout).copy()
