"""A grid of captioned thumbnails that stays smooth however many there are."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from qtpy.QtCore import QAbstractListModel, QItemSelectionModel, QModelIndex, QRect, QSize, Qt
from qtpy.QtGui import QPainter, QPaintEvent, QResizeEvent
from qtpy.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from rtm_napari.panels.pictures import Pictures
from rtm_napari.widgets.drawing import ACCENT, CENTRE, draw_message, draw_text, ink, ink_on
from rtm_napari.widgets.text import tooltip

MARGIN = 3


class Card(NamedTuple):
    lines: tuple[str, ...]
    tip: str
    badge: str = ""


class ThumbnailGrid(QListView):
    """Shows `keys`. Their pictures and cards are asked for only as they are painted."""

    def __init__(
        self, pictures: Pictures, describe: Callable[[Any], Card], picture: QSize, lines: int
    ) -> None:
        super().__init__()
        self.pictures, self.describe, self.picture_size, self.lines = pictures, describe, picture, lines
        self.message, self._usual = "", picture
        self._items = _Items(describe, self)
        self.setModel(self._items)
        self.setItemDelegate(_Cards(self))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setStyleSheet("QListView { background: transparent; }")
        self.setMinimumHeight(picture.height())
        pictures.arrived.connect(self.viewport().update)

    @property
    def keys(self) -> list[Any]:
        return self._items.keys

    @property
    def selected(self) -> list[Any]:
        return [self.keys[row] for row in sorted(index.row() for index in self.selectedIndexes())]

    def show_keys(self, keys: Sequence[Hashable], message: str = "") -> None:
        """`message` is shown if there are no keys."""
        self.message = message
        if list(keys) != self.keys:
            self._items.replace(list(keys))
        self.viewport().update()

    def mark(self, key: Hashable) -> None:
        """Select one thumbnail, if it is listed, and scroll nowhere."""
        self.clearSelection()
        if key in self.keys:
            index = self._items.index(self.keys.index(key))
            self.selectionModel().select(index, QItemSelectionModel.SelectionFlag.Select)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        """Stretch the pictures a little either way, so that whole columns fill the width."""
        width = self.width() - self.verticalScrollBar().sizeHint().width() - 2 * self.frameWidth() - 6
        columns = max(round(width / (self._usual.width() + 2 * MARGIN)), 1)
        size = self._usual * ((width // columns - 2 * MARGIN) / self._usual.width())
        if size != self.picture_size:
            self.picture_size = size
            self.doItemsLayout()
        super().resizeEvent(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        if not self.keys:
            with QPainter(self.viewport()) as painter:
                draw_message(painter, self.viewport(), self.message)


class _Items(QAbstractListModel):
    def __init__(self, describe: Callable[[Any], Card], parent: QListView) -> None:
        super().__init__(parent)
        self.keys: list[Any] = []
        self._describe = describe

    def replace(self, keys: list[Any]) -> None:
        self.beginResetModel()
        self.keys = keys
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.keys)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(self._describe(self.keys[index.row()]).tip)
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return self._describe(self.keys[index.row()]).tip
        return None


class _Cards(QStyledItemDelegate):
    def __init__(self, grid: ThumbnailGrid) -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        captions = self._grid.lines * self._grid.fontMetrics().height()
        return self._grid.picture_size + QSize(2 * MARGIN, 2 * MARGIN + captions)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        grid = self._grid
        key = grid.keys[index.row()]
        card = grid.describe(key)
        selected = bool(option.state & QStyle.StateFlag.State_Selected)
        frame = QRect(option.rect.topLeft(), grid.picture_size).translated(MARGIN, MARGIN)
        painter.save()
        if selected:
            painter.fillRect(option.rect.adjusted(0, 0, -1, -1), ACCENT)
        painter.setPen(ink_on(ACCENT) if selected else ink(grid))
        self._paint_picture(painter, frame, key)
        height = grid.fontMetrics().height()
        for line, text in enumerate(card.lines):
            box = QRect(frame.left(), frame.bottom() + 2 + line * height, frame.width(), height)
            draw_text(painter, box, text, CENTRE)
        if card.badge:
            width = min(grid.fontMetrics().horizontalAdvance(card.badge) + 8, frame.width())
            box = QRect(frame.left(), frame.top(), width, height)
            painter.fillRect(box, Qt.GlobalColor.black)
            painter.setPen(Qt.GlobalColor.white)
            draw_text(painter, box, card.badge, CENTRE)
        painter.restore()

    def _paint_picture(self, painter: QPainter, frame: QRect, key: Hashable) -> None:
        painter.fillRect(frame, ink(self._grid, 0.08))
        picture = self._grid.pictures.get(key)
        if picture is None or picture.isNull():
            draw_text(painter, frame, "…" if picture is None else "unreadable", CENTRE)
            return
        target = QRect(
            frame.topLeft(), picture.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
        )
        target.moveCenter(frame.center())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawPixmap(target, picture)
