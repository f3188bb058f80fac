"""A table model over columns of numbers, which sorts a million rows at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt

from rtm_core.arrays import Array
from rtm_napari.widgets.drawing import RIGHT


class Columns(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.columns: list[tuple[str, Array]] = []
        self.order: Array = np.zeros(0, int)
        """For each row on screen, its index in the columns."""
        self._sorting = 0, Qt.SortOrder.AscendingOrder

    def show_columns(self, columns: Mapping[str, Array]) -> None:
        self.columns = list(columns.items())
        self.sort(*self._sorting)

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        self._sorting = column, order
        values = self.columns[min(column, len(self.columns) - 1)][1] if self.columns else np.zeros(0)
        self.order = np.argsort(values, kind="stable")[:: 1 if order == Qt.SortOrder.AscendingOrder else -1]
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.order)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        titled = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.columns[section][0] if titled and section < len(self.columns) else None

    def data(self, index: QModelIndex, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return RIGHT
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.columns[index.column()][1][self.order[index.row()]]
        if value.dtype == bool:
            return "yes" if value else "no"
        return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
