"""The card that shows the selected topic's examples over the canvas, large enough to judge and strike out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from qtpy.QtCore import QEvent, QObject, QPoint, QRect, Qt
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPalette, QPen
from qtpy.QtWidgets import QWidget

from rtm_napari.controller.controller import Controller
from rtm_napari.panels.examples import visit
from rtm_napari.panels.pictures import Pictures
from rtm_napari.widgets.controls import explain
from rtm_napari.widgets.drawing import draw_text, ink

if TYPE_CHECKING:
    from rtm_core.project.insight import TopicExample

SIDE = 144
"""Of a picture, where there is room."""
_COLUMNS, _GAP, _HEADING = 4, 3, 22
_CANVAS_SHARE = 0.75
"""The most of the canvas's width that the card covers."""


class ExampleCard(QWidget):
    def __init__(self, controller: Controller, pictures: Pictures) -> None:
        canvas = controller.viewer.window.main_menu.parentWidget().centralWidget()
        super().__init__(canvas)
        self._controller, self._pictures = controller, pictures
        self._topic = 0
        self.examples: Sequence[TopicExample] = ()
        explain(
            self,
            "Naming the topic labels these patches. Click one that does not belong to strike it out, "
            "and again to restore it. Right-click to see it in its image. Show all closes this card.",
        )
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        pictures.arrived.connect(self.update)
        canvas.installEventFilter(self)
        self.hide()

    def show_examples(self, topic: int, examples: Sequence[TopicExample]) -> None:
        """With no examples, the card goes."""
        self._topic, self.examples = topic, examples
        self._place()
        self.setVisible(bool(examples))
        self.raise_()
        self.update()

    def box(self, index: int) -> QRect:
        step = (self.width() - _GAP) // _COLUMNS
        row, column = divmod(index, _COLUMNS)
        return QRect(_GAP + column * step, _HEADING + row * step, step - _GAP, step - _GAP)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def paintEvent(self, event: QPaintEvent | None) -> None:
        struck = self._struck()
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing
            )
            painter.fillRect(self.rect(), self.palette().color(QPalette.ColorRole.Window))
            painter.setPen(ink(self))
            heading = f"Topic {self._topic}: click any patch that does not belong"
            draw_text(painter, QRect(2 * _GAP, 0, self.width() - 4 * _GAP, _HEADING), heading)
            for index, example in enumerate(self.examples):
                box = self.box(index)
                painter.fillRect(box, ink(self, 0.08))
                if picture := self._pictures.get(example.patch):
                    painter.drawPixmap(box, picture)
                if example.id in struck:
                    painter.fillRect(box, QColor(0, 0, 0, 130))
                    painter.setPen(QPen(QColor("#ff4040"), 3))
                    painter.drawLine(box.topLeft(), box.bottomRight())
                    painter.drawLine(box.bottomLeft(), box.topRight())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (example := self._at(event.position().toPoint())) is None:
            return
        if event.button() == Qt.MouseButton.RightButton:
            visit(self._controller, example.patch)
        else:
            strike = example.id not in self._struck()
            self._controller.edit(lambda project: project.strike_example(self._topic, example.id, strike))
            self.update()

    def _at(self, point: QPoint) -> TopicExample | None:
        return next((one for index, one in enumerate(self.examples) if self.box(index).contains(point)), None)

    def _struck(self) -> frozenset[str]:
        return self._controller.project.legend.struck if self._controller.project else frozenset()

    def _place(self) -> None:
        room = self.parentWidget().rect()
        step = min(SIDE + _GAP, int(_CANVAS_SHARE * room.width()) // _COLUMNS)
        width, height = _GAP + _COLUMNS * step, _HEADING + -(-len(self.examples) // _COLUMNS) * step
        self.setGeometry(room.width() - width - 10, room.height() - height - 2, width, height)
