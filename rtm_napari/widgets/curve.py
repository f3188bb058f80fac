"""A small line plot of the bound after each round of learning."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import QPointF, QRect
from qtpy.QtGui import QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from rtm_napari.widgets.drawing import ACCENT, LEFT, RIGHT, draw_message, ink


class Curve(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.values: list[float] = []
        self.setFixedHeight(84)

    def show_values(self, values: Sequence[float]) -> None:
        self.values = [value for value in values if np.isfinite(value)]
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            if not self.values:
                draw_message(painter, self, "Nothing has been learned yet.")
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            plot = self._paint_axes(painter).adjusted(5, 5, -5, -5)
            low, span = min(self.values), np.ptp(self.values)
            heights = (np.array(self.values) - low) / span if span else np.full(len(self.values), 0.5)
            steps = np.linspace(plot.left(), plot.right(), len(heights))
            points = [
                QPointF(x, plot.bottom() - y * plot.height()) for x, y in zip(steps, heights, strict=True)
            ]
            painter.setPen(QPen(ACCENT, 2))
            painter.setBrush(ACCENT)
            painter.drawPolyline(QPolygonF(points))
            for point in points:
                painter.drawEllipse(point, 2, 2)

    def _paint_axes(self, painter: QPainter) -> QRect:
        """Returns the area inside them."""
        line = self.fontMetrics().height()
        high, low = (f"{value:.4g}" for value in (max(self.values), min(self.values)))
        left = max(map(self.fontMetrics().horizontalAdvance, (high, low))) + 6
        plot = self.rect().adjusted(left, 0, -1, -line - 1)
        painter.fillRect(plot, ink(self, 0.07))
        painter.setPen(ink(self, 0.7))
        painter.drawText(QRect(0, plot.top(), left - 4, line), RIGHT, high)
        painter.drawText(QRect(0, plot.bottom() - line, left - 4, line), RIGHT, low)
        below = QRect(plot.left(), plot.bottom() + 1, plot.width(), line)
        painter.drawText(below, LEFT, "round 1")
        if len(self.values) > 1:
            painter.drawText(below, RIGHT, f"round {len(self.values)}")
        return plot
