"""The objects of the chosen class in the open image: the two controls, cut and join, and the measures."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QModelIndex, QSignalBlocker, Qt
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QFormLayout, QPushButton, QSlider, QSpinBox, QTableView, QVBoxLayout

from rtm_core.arrays import Array
from rtm_core.objects import ClassSettings
from rtm_core.project import LegendItem
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.layers.objects import Tool
from rtm_napari.panels.steps.counting import ClassTicks, chosen_settings, set_for_chosen
from rtm_napari.panels.watching import NO_TOPICS, Panel
from rtm_napari.widgets.choices import Choice
from rtm_napari.widgets.columns import Columns
from rtm_napari.widgets.controls import button, delay, enable, explain, row
from rtm_napari.widgets.histogram import Histogram

if TYPE_CHECKING:
    from rtm_core.objects import Objects

_NOTCHES = 20
_SETTLE_MS = 60
_TOOLS: dict[Tool, str] = {
    "cut": "Drag a line across an object to cut it in two. The cut holds after retraining.",
    "join": "Drag from one object to another to make them one. The join holds after retraining.",
}


class SizeBox(QSpinBox):
    """From "auto", its arrows go on from the smallest object that is there."""

    start = 0

    def stepBy(self, steps: int) -> None:
        value = self.value() or self.start
        self.setValue(max(0, value + steps * max(1, value // 10)))


class ObjectsPanel(Panel):
    needs_survey = False

    def __init__(self, controller: Controller) -> None:
        self._layer = Canvas.of(controller).objects
        signals = controller.selection_changed, controller.labels_changed, self._layer.changed
        super().__init__(controller, [*signals, self._layer.tool_changed])
        self.classes = Choice("The class to count.", lambda: controller.select_class(self.classes.value))
        self.ticks = ClassTicks(controller)
        self.ticks.details.hide()
        self.smallest, self.splitting = SizeBox(), QSlider(Qt.Orientation.Horizontal)
        self.tools = {tool: self._tool(tool) for tool in _TOOLS}
        self.forget = button("Clear", "Forget all the cuts and joins of this image.", self._forget)
        self.histogram, self.table, self.rows = Histogram(), QTableView(), Columns()
        self._shown: tuple[Objects | None, int | None] = None, None
        self._table: Array = np.zeros(0)
        self._set_up_table()
        layout = QVBoxLayout(self)
        layout.setSpacing(4)
        layout.addWidget(self.classes)
        layout.addWidget(self.ticks)
        layout.addLayout(self._controls())
        layout.addLayout(row(*self.tools.values(), self.forget))
        layout.addWidget(self.histogram)
        layout.addWidget(self.table, 1)

    def refresh(self) -> None:
        controller, project, found = self.controller, self.controller.project, self._layer.found
        classes = project.classes if project else ()
        self.classes.offer(
            {} if classes else {"No classes yet": None},
            [(LegendItem(c.name, c.color, ()), c.id) for c in classes],
        )
        self.classes.choose(controller.selected_class)
        settings = chosen_settings(controller) or ClassSettings()
        why_not = NO_TOPICS if not self.has_topics else None if settings.count else "Tick Count first."
        for control in (self.smallest, self.splitting, *self.tools.values()):
            enable(control, why_not)
        edited = project and controller.image in project.state.corrections
        enable(self.forget, None if edited else "This image has no cuts or joins.")
        for tool, control in self.tools.items():
            control.setChecked(tool == self._layer.tool)
        if not any(timer.isActive() for timer in self._timers):
            with QSignalBlocker(self.smallest), QSignalBlocker(self.splitting):
                if self.smallest.value() != settings.smallest:
                    self.smallest.setValue(settings.smallest)
                self.splitting.setValue(round(settings.splitting * _NOTCHES))
        if (found, controller.selected_class) != self._shown:
            self._shown = found, controller.selected_class
            self._list(found)

    def hideEvent(self, event: QHideEvent | None) -> None:
        super().hideEvent(event)
        self._layer.use(None)

    def _controls(self) -> QFormLayout:
        self.smallest.setRange(0, 10**9)
        self.smallest.setSpecialValueText("auto")
        self.smallest.setKeyboardTracking(False)
        self.splitting.setRange(0, _NOTCHES)
        self.splitting.setPageStep(2)
        form, self._timers = QFormLayout(), []
        for name, control, value in (
            ("smallest", self.smallest, self.smallest.value),
            ("splitting", self.splitting, lambda: self.splitting.value() / _NOTCHES),
        ):
            field = ClassSettings.model_fields[name]
            explain(control, field.description or "")
            form.addRow(field.title, control)

            def apply(name: str = name, value: Callable[[], float] = value) -> None:
                set_for_chosen(self.controller, name, value(), continued=True)

            self._timers.append(timer := delay(self.controller, apply, _SETTLE_MS))
            control.valueChanged.connect(lambda _, timer=timer: timer.start())
        return form

    def _tool(self, tool: Tool) -> QPushButton:
        control = button(tool.capitalize(), _TOOLS[tool])
        control.setCheckable(True)
        control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        control.setStyleSheet("QPushButton:checked { background: #0b6fc2; color: white; }")
        control.clicked.connect(lambda: self._layer.use(tool if control.isChecked() else None))
        return control

    def _forget(self) -> None:
        if (name := self.controller.image) is not None:
            self.controller.edit(lambda project: project.clear_corrections(name))

    def _set_up_table(self) -> None:
        table, header = self.table, self.table.horizontalHeader()
        table.setModel(self.rows)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        header.setResizeContentsPrecision(20)
        table.setSortingEnabled(True)
        explain(table, "Click a row to go to its object, or a heading to sort by it.")
        explain(self.histogram, "The column that the table is sorted by. Click a bar to go to its objects.")
        header.sortIndicatorChanged.connect(lambda *_: self._plot())
        table.selectionModel().currentRowChanged.connect(self._visit)
        self.histogram.picked.connect(self._select_next)

    def _list(self, found: Objects | None) -> None:
        columns = {}
        if found is not None:
            self._table = found.table[found.classes == self.controller.selected_class]
            self.smallest.start = int(min(self._table["pixels"], default=0))
            columns = _columns(found, self._table)
        self.rows.show_columns(columns)
        self.table.resizeColumnsToContents()
        self._plot()

    def _plot(self) -> None:
        """The ids themselves say nothing, so they give way to the size."""
        columns, index = self.rows.columns, self.table.horizontalHeader().sortIndicatorSection()
        title, values = columns[index if 0 < index < len(columns) else 1] if columns else ("", np.zeros(0))
        self.histogram.show_values(title, values.astype(float))

    def _select_next(self, indices: Array) -> None:
        """Each click on a bar goes on to another of its objects."""
        if len(rows := np.flatnonzero(np.isin(self.rows.order, indices))):
            later = rows[rows > self.table.currentIndex().row()]
            self.table.selectRow(int(later[0] if len(later) else rows[0]))

    def _visit(self, index: QModelIndex, *_: object) -> None:
        found, name = self._shown[0], self.controller.image
        if index.isValid() and found is not None and name is not None:
            one = self._table[self.rows.order[index.row()]]
            plane = found.volume.planes[int(np.nan_to_num(one["z"]))]
            self.controller.go_to(name, plane, (int(one["y"]), int(one["x"])))


def _columns(found: Objects, table: Array) -> dict[str, Array]:
    volume = found.volume
    unit, solid = volume.voxel.unit, volume.ndim == 3
    size = ("volume", "³") if solid else ("area", "²")
    columns = {"id": table["object"]}
    columns |= {f"{size[0]} {unit}{size[1]}": table[size[0]]} if unit else {}
    columns["voxels" if solid else "pixels"] = table["pixels"]
    length = unit or "px"
    if solid:
        columns |= {f"surface {length}²": table["surface"], "sphericity": table["sphericity"]}
    else:
        columns |= {f"perimeter {length}": table["perimeter"], "circularity": table["circularity"]}
    columns |= {f"{axis} axis {length}": table[f"{axis}_axis"] for axis in ("major", "minor")}
    for index, channel in enumerate(volume.source.all_channels):
        columns |= {f"{kind} {channel}": table[kind][:, index] for kind in ("mean", "total")}
    return columns | {"at border": table["touches_border"]}
