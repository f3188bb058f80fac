"""A small histogram whose bars can be clicked."""

import numpy as np
from qtpy.QtCore import QRect, QRectF, Signal
from qtpy.QtGui import QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from rtm_core.arrays import Array
from rtm_napari.widgets.drawing import ACCENT, CENTRE, LEFT, RIGHT, draw_text, ink

_MOST_BARS = 30


class Histogram(QWidget):
    picked = Signal(object)
    """The indices of the values in the bar that was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(84)
        self.show_values("", np.zeros(0))

    def show_values(self, title: str, values: Array) -> None:
        known = np.isfinite(values)
        bars = int(np.clip(2 * np.sqrt(known.sum()), 1, _MOST_BARS))
        self._title, self._edges = title, np.histogram_bin_edges(values[known], bars)
        self._bars = np.where(known, np.digitize(values, self._edges[1:-1]), -1)
        self.counts = np.bincount(self._bars[known], minlength=bars)
        self.update()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event is not None:
            bar = int(event.position().x() / self.width() * len(self.counts))
            self.picked.emit(np.flatnonzero(self._bars == bar))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        line = self.fontMetrics().height()
        plot = self.rect().adjusted(0, 0, 0, -line - 1)
        with QPainter(self) as painter:
            painter.fillRect(plot, ink(self, 0.07))
            if not self.counts.any():
                return
            width = plot.width() / len(self.counts)
            for bar, height in enumerate(self.counts / self.counts.max() * (plot.height() - 3)):
                painter.fillRect(QRectF(bar * width, plot.height() - height, width - 1, height), ACCENT)
            painter.setPen(ink(self, 0.7))
            below = QRect(0, plot.height() + 1, plot.width(), line)
            draw_text(painter, below, f"{self._edges[0]:,.6g}", LEFT)
            draw_text(painter, below, f"{self._edges[-1]:,.6g}", RIGHT)
            draw_text(painter, below.adjusted(70, 0, -70, 0), self._title, CENTRE)
