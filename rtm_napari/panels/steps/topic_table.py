"""The table inside the topic list: one row per topic, with a name that is typed in place."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QRect, Qt, Signal
from qtpy.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import (
    QAbstractItemDelegate,
    QCompleter,
    QHeaderView,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from rtm_core.project.insight import Patch
from rtm_napari.panels.pictures import Pictures
from rtm_napari.widgets.drawing import CENTRE, RIGHT, draw_message, draw_text, ink, ink_on
from rtm_napari.widgets.text import tooltip

ROW_HEIGHT = 42
EXAMPLES = 3
PROMPT = "Type a name…"


class Column(IntEnum):
    TOPIC = 0
    EXAMPLES = 1
    NAME = 2
    AMOUNT = 3


HEADINGS = {
    Column.TOPIC: ("Topic", "The topic's number and colour. Double-click to change the colour."),
    Column.EXAMPLES: (
        "Examples",
        "Some of the patches that a name labels. Click one to go there, and to see them all.",
    ),
    Column.NAME: ("Class", "Type a name to make the topic a class. Topics with the same name share a class."),
    Column.AMOUNT: ("Found", "The topic's share of all pixels, and the number of images that hold it."),
}


class Row(NamedTuple):
    topic: int
    color: str
    name: str
    ignored: bool
    share: str = ""
    images: str = ""
    examples: Sequence[Patch] = ()


class TopicRows(QAbstractTableModel):
    named = Signal(int, str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []

    def show_rows(self, rows: list[Row]) -> None:
        """Only other topics reset the table, so that new figures never interrupt typing."""
        if [row.topic for row in rows] == [row.topic for row in self.rows]:
            self.rows = rows
        else:
            self.beginResetModel()
            self.rows = rows
            self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(Column)

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() == Column.NAME else flags

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        if orientation == Qt.Orientation.Vertical:
            return None
        heading, purpose = HEADINGS[Column(section)]
        texts: dict[int, str] = {
            Qt.ItemDataRole.DisplayRole: heading,
            Qt.ItemDataRole.ToolTipRole: tooltip(purpose),
        }
        return texts.get(role)

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.EditRole:
            return row.name
        if role not in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleTextRole):
            return None
        summary = f"Topic {row.topic}: {row.name or 'no name yet'}{', ignored' if row.ignored else ''}"
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return f"{summary}, {row.share}, {row.images}"
        return tooltip(f"{summary}\n{HEADINGS[Column(index.column())][1]}")

    def setData(self, index: QModelIndex, value: Any, role: int = 0) -> bool:
        row = self.rows[index.row()]
        if value != row.name:
            self.named.emit(row.topic, value)
        return True


class TopicTable(QTableView):
    def __init__(self, pictures: Pictures) -> None:
        super().__init__()
        self.pictures = pictures
        self.class_names: list[str] = []
        self.message = ""
        self.topics = TopicRows(self)
        self.setModel(self.topics)
        self.setItemDelegate(_Cells(self))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setEditTriggers(QTableView.EditTrigger.EditKeyPressed)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setMinimumHeight(2 * ROW_HEIGHT)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(Column.NAME, QHeaderView.ResizeMode.Stretch)
        for column, width in {
            Column.TOPIC: 42,
            Column.EXAMPLES: EXAMPLES * ROW_HEIGHT,
            Column.AMOUNT: 82,
        }.items():
            header.resizeSection(column, width)
        pictures.arrived.connect(self.viewport().update)

    @property
    def selected(self) -> list[Row]:
        return [self.topics.rows[row] for row in sorted({index.row() for index in self.selectedIndexes()})]

    def example_at(self, index: QModelIndex, x: int) -> Patch | None:
        examples = self.topics.rows[index.row()].examples
        position = (x - self.visualRect(index).left()) // ROW_HEIGHT
        return examples[position] if index.column() == Column.EXAMPLES and position < len(examples) else None

    def closeEditor(self, editor: QWidget | None, hint: QAbstractItemDelegate.EndEditHint) -> None:
        """Enter goes on to the next topic that has no name, so that all can be named from the keyboard."""
        super().closeEditor(editor, hint)
        if hint == QAbstractItemDelegate.EndEditHint.SubmitModelCache:
            rows = self.topics.rows
            later = range(self.currentIndex().row() + 1, len(rows))
            if (
                row := next((i for i in later if not rows[i].name and not rows[i].ignored), None)
            ) is not None:
                self.type_name(row)
            else:
                self.clearSelection()

    def type_name(self, row: int) -> None:
        index = self.topics.index(row, Column.NAME)
        self.setCurrentIndex(index)
        self.edit(index)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        if not self.topics.rows:
            with QPainter(self.viewport()) as painter:
                draw_message(painter, self.viewport(), self.message)


class _NameEditor(QLineEdit):
    entered = Signal(QWidget)
    """Enter was pressed under the list of completions, where Qt would need it twice."""

    def __init__(self, parent: QWidget, names: list[str]) -> None:
        super().__init__(parent)
        self.setPlaceholderText(PROMPT)
        self._completer = QCompleter(names, self)
        self._completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.setCompleter(self._completer)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        offered = self._completer.popup()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and offered.isVisible():
            offered.hide()
            self.entered.emit(self)
        else:
            super().keyPressEvent(event)


class _Cells(QStyledItemDelegate):
    def __init__(self, table: TopicTable) -> None:
        super().__init__(table)
        self._table = table

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: QModelIndex) -> QWidget:
        editor = _NameEditor(parent, self._table.class_names)
        editor.entered.connect(self._finish, Qt.ConnectionType.QueuedConnection)
        return editor

    def _finish(self, editor: QWidget) -> None:
        """Qt has closed the editor by now if the key reached it directly rather than through the list."""
        if editor.isVisible():
            self.commitData.emit(editor)
            self.closeEditor.emit(editor, QAbstractItemDelegate.EndEditHint.SubmitModelCache)

    def updateEditorGeometry(self, editor: QWidget, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        editor.setGeometry(_name_box(option.rect))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().paint(painter, option, index)
        painters = (self._paint_swatch, self._paint_examples, self._paint_name, self._paint_amount)
        row = self._table.topics.rows[index.row()]
        painter.save()
        painter.setOpacity(0.45 if row.ignored and index.column() != Column.NAME else 1)
        painter.setPen(ink(self._table))
        painters[index.column()](painter, option.rect, row)
        painter.restore()

    def _paint_swatch(self, painter: QPainter, cell: QRect, row: Row) -> None:
        painter.fillRect(cell.adjusted(3, 1, -3, -1), QColor(row.color))
        painter.setPen(ink_on(QColor(row.color)))
        draw_text(painter, cell, str(row.topic), CENTRE)

    def _paint_examples(self, painter: QPainter, cell: QRect, row: Row) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for position, patch in enumerate(row.examples):
            box = QRect(cell.left() + position * ROW_HEIGHT, cell.top() + 1, ROW_HEIGHT - 2, ROW_HEIGHT - 2)
            painter.fillRect(box, ink(self._table, 0.08))
            if picture := self._table.pictures.get(patch):
                painter.drawPixmap(box, picture)

    def _paint_name(self, painter: QPainter, cell: QRect, row: Row) -> None:
        box = _name_box(cell)
        painter.setPen(ink(self._table, 0.25))
        painter.drawRect(box.adjusted(0, 0, -1, -1))
        painter.setPen(ink(self._table, 1 if row.name and not row.ignored else 0.6))
        text = f"{row.name} (ignored)".strip() if row.ignored else row.name or PROMPT
        draw_text(painter, box.adjusted(4, 0, -2, 0), text)

    def _paint_amount(self, painter: QPainter, cell: QRect, row: Row) -> None:
        half = cell.height() // 2
        draw_text(painter, cell.adjusted(0, 4, -4, -half), row.share, RIGHT)
        painter.setPen(ink(self._table, 0.7))
        draw_text(painter, cell.adjusted(0, half, -4, -4), row.images, RIGHT)


def _name_box(cell: QRect) -> QRect:
    return cell.adjusted(3, 8, -1, -8)
