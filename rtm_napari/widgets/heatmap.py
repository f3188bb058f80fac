"""A labelled heatmap with a colour scale, values on hover and clickable cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QRect, QSize, Qt, Signal
from qtpy.QtGui import (
    QColor,
    QHelpEvent,
    QImage,
    QLinearGradient,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from qtpy.QtWidgets import QAbstractScrollArea, QToolTip

from rtm_core.arrays import Array
from rtm_core.project import LegendItem
from rtm_napari.widgets.drawing import CENTRE, LEFT, RIGHT, as_image, draw_message, draw_text, ink, ink_on
from rtm_napari.widgets.scales import Scale
from rtm_napari.widgets.text import tooltip

SWATCH = 9
LABEL_WIDTH = 96
ROOMY_CELL = 46
"""Labels get more than `LABEL_WIDTH` once the cells are this wide."""
LARGEST_CELL = QSize(64, 36)
SCALE_HEIGHT = 30


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: Sequence[LegendItem]
    columns: Sequence[LegendItem]
    values: Array
    scale: Scale
    describe: Callable[[int, int], str]
    """A sentence about one cell."""


class _Frame(NamedTuple):
    """Where things go. Labels stay in place while the cells scroll beneath them."""

    view: QRect
    cell: QSize
    upright: bool
    scroll: QPoint

    def box(self, row: int, column: int) -> QRect:
        corner = QPoint(column * self.cell.width(), row * self.cell.height())
        return QRect(self.view.topLeft() + corner - self.scroll, self.cell)


class Heatmap(QAbstractScrollArea):
    clicked = Signal(int, int)

    def __init__(self) -> None:
        super().__init__()
        self.matrix: Matrix | None = None
        self.message = ""
        self.chosen: tuple[int, int] | None = None
        self.setMinimumHeight(130)
        self.viewport().setMouseTracking(True)

    def show_matrix(self, matrix: Matrix | None, message: str = "") -> None:
        self.matrix, self.message = matrix if matrix and matrix.values.size else None, message
        self._fit_scroll_bars()
        self.viewport().update()

    def cell_box(self, row: int, column: int) -> QRect:
        """A cell's place in the viewport."""
        return self._frame_on_screen().box(row, column)

    def picture(self) -> QImage:
        """The whole matrix with its full labels, black on white, at twice the screen's size."""
        assert self.matrix
        rows, columns = self.matrix.values.shape
        size = QSize(
            250 + columns * (ROOMY_CELL if columns <= 40 else 16), 280 + rows * (30 if rows <= 40 else 16)
        )
        frame = self._frame(size, 240, QPoint())
        image = QImage(
            QSize(max(frame.view.right(), 240) + 8, frame.view.bottom() + SCALE_HEIGHT + 8) * 2,
            QImage.Format.Format_RGB32,
        )
        image.setDevicePixelRatio(2)
        image.fill(Qt.GlobalColor.white)
        with QPainter(image) as painter:
            painter.setFont(self.font())
            _paint(painter, self.matrix, frame, QColor("black"))
        return image

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self.viewport()) as painter:
            if self.matrix is None:
                draw_message(painter, self.viewport(), self.message)
                return
            frame = self._frame_on_screen()
            _paint(painter, self.matrix, frame, ink(self))
            if self.chosen:
                painter.setClipRect(frame.view)
                painter.setPen(QPen(QColor("#ff3355"), 2))
                painter.drawRect(frame.box(*self.chosen).adjusted(1, 1, -1, -1))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._fit_scroll_bars()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if cell := self._cell_at(event.position().toPoint()):
            self.clicked.emit(*cell)

    def viewportEvent(self, event: QEvent | None) -> bool:
        if isinstance(event, QHelpEvent) and self.matrix and (cell := self._cell_at(event.pos())):
            QToolTip.showText(event.globalPos(), tooltip(self.matrix.describe(*cell)), self.viewport())
            return True
        return super().viewportEvent(event)

    def _cell_at(self, position: QPoint) -> tuple[int, int] | None:
        if self.matrix is None or not (frame := self._frame_on_screen()).view.contains(position):
            return None
        offset = position - frame.view.topLeft() + frame.scroll
        cell = offset.y() // frame.cell.height(), offset.x() // frame.cell.width()
        return None if np.isnan(self.matrix.values[cell]) else cell

    def _frame_on_screen(self) -> _Frame:
        scroll = QPoint(self.horizontalScrollBar().value(), self.verticalScrollBar().value())
        spare = self.viewport().width() - ROOMY_CELL * len(self.matrix.columns) if self.matrix else 0
        return self._frame(self.viewport().size(), max(LABEL_WIDTH, spare), scroll)

    def _frame(self, size: QSize, label_width: int, scroll: QPoint) -> _Frame:
        assert self.matrix
        metrics, (rows, columns) = self.fontMetrics(), self.matrix.values.shape
        row_labels, column_labels = (
            min(max(metrics.horizontalAdvance(item.title) for item in members) + 6, label_width)
            for members in (self.matrix.rows, self.matrix.columns)
        )
        least, left = metrics.height() - 2, row_labels + SWATCH + 4
        width = max(min((size.width() - left) // columns, LARGEST_CELL.width()), least)
        upright = column_labels <= width + 2
        top = (metrics.height() if upright else min(column_labels, size.height() // 4)) + SWATCH + 4
        space = QSize(size.width() - left, size.height() - top - SCALE_HEIGHT)
        height = max(min(space.height() // rows, LARGEST_CELL.height(), width), least)
        shown = QSize(width * columns, height * rows).boundedTo(space)
        return _Frame(QRect(QPoint(left, top), shown), QSize(width, height), upright, scroll)

    def _fit_scroll_bars(self) -> None:
        hidden = QSize(0, 0)
        if self.matrix:
            frame, (rows, columns) = self._frame_on_screen(), self.matrix.values.shape
            hidden = QSize(frame.cell.width() * columns, frame.cell.height() * rows) - frame.view.size()
        for bar, extent in (
            (self.horizontalScrollBar(), hidden.width()),
            (self.verticalScrollBar(), hidden.height()),
        ):
            bar.setRange(0, extent)
            bar.setSingleStep(12)
            bar.setPageStep(200)


def _paint(painter: QPainter, matrix: Matrix, frame: _Frame, text: QColor) -> None:
    painter.save()
    _paint_cells(painter, matrix, frame)
    painter.setPen(text)
    _paint_labels(painter, matrix, frame)
    painter.setClipping(False)
    _paint_scale(painter, matrix.scale, frame)
    painter.restore()


def _paint_cells(painter: QPainter, matrix: Matrix, frame: _Frame) -> None:
    rows, columns = matrix.values.shape
    colors = matrix.scale.colors(matrix.values)
    painter.setClipRect(frame.view)
    painter.drawImage(frame.box(0, 0).united(frame.box(rows - 1, columns - 1)), as_image(colors))
    if frame.cell.width() >= painter.fontMetrics().horizontalAdvance("<1%") + 2:
        for row, column in np.argwhere(~np.isnan(matrix.values)).tolist():
            painter.setPen(ink_on(QColor(*colors[row, column].tolist())))
            painter.drawText(frame.box(row, column), CENTRE, matrix.scale.text(matrix.values[row, column]))


def _paint_labels(painter: QPainter, matrix: Matrix, frame: _Frame) -> None:
    view, (width, height) = frame.view, (frame.cell.width(), frame.cell.height())
    left, top = view.left() - SWATCH - 2, view.top() - SWATCH - 2
    painter.setClipRect(0, view.top(), view.left(), view.height())
    for row, item in enumerate(matrix.rows):
        y = frame.box(row, 0).top()
        painter.fillRect(left, y + 1, SWATCH, height - 2, QColor(item.color))
        draw_text(painter, QRect(0, y - 2, left - 3, height + 4), item.title, RIGHT)
    painter.setClipRect(view.left(), 0, view.width(), view.top())
    for column, item in enumerate(matrix.columns):
        x = frame.box(0, column).left()
        if item.color:
            painter.fillRect(x + 1, top, width - 2, SWATCH, QColor(item.color))
        if frame.upright:
            painter.drawText(QRect(x, 0, width, top if item.color else view.top()), CENTRE, item.title)
            continue
        painter.save()
        painter.translate(x, top - 3)
        painter.rotate(-90)
        draw_text(painter, QRect(0, -2, top - 3, width + 4), item.title, LEFT)
        painter.restore()


def _paint_scale(painter: QPainter, scale: Scale, frame: _Frame) -> None:
    width = 180
    bar = QRect(max(frame.view.right() - width, 4), frame.view.bottom() + 7, width, 7)
    gradient = QLinearGradient(bar.left(), 0, bar.right(), 0)
    for index, color in enumerate(scale.stops):
        gradient.setColorAt(index / (len(scale.stops) - 1), QColor(color))
    painter.fillRect(bar, gradient)
    for tick, align in zip(scale.ticks, (LEFT, CENTRE, RIGHT), strict=True):
        painter.drawText(QRect(bar.left(), bar.bottom() + 1, width, SCALE_HEIGHT - 14), align, tick)
