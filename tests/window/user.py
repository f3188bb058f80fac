"""A user at the window: real mouse and key events, and prepared answers to its dialogs."""

import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLineEdit

from rtm_napari.layers.canvas import Canvas
from rtm_napari.panels.steps.topic_table import Column

LEFT, NO_BUTTON, PLAIN = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier


class User:
    def __init__(self, dock, settle):
        self.steps, self.controller, self.settle = dock.session.steps, dock.controller, settle
        self.viewer = self.controller.viewer
        self.canvas = self.viewer.window._qt_viewer.canvas.native
        self.answers = []
        self.questions = []

    @property
    def project(self):
        return self.controller.project

    @property
    def banner(self):
        return self.steps.banner.label.text()

    def answer(self, parent, question, *choices, **options):
        """Stands in for a dialog."""
        self.questions.append(question)
        assert self.answers, f"An unexpected question: {question}"
        return self.answers.pop(0)

    def layer(self, name):
        return np.asarray(self.viewer.layers[name].data)

    def click(self, control, *answers, wait=True):
        assert control.isEnabled() and control.isVisible(), control.toolTip()
        self.answers += answers
        QTest.mouseClick(control, LEFT, pos=QPointF(8, control.height() / 2).toPoint())
        self._done(wait)

    def choose(self, menu, text, *answers):
        menu.aboutToShow.emit()
        (entry,) = [entry for entry in menu.actions() if entry.text().startswith(text)]
        assert entry.isEnabled(), entry.toolTip()
        self.answers += answers
        entry.trigger()
        self._done()

    def take_offer(self, text, *answers):
        (control,) = [
            one for one in self.steps.banner.buttons if one.isVisible() and one.text().startswith(text)
        ]
        self.click(control, *answers)

    def press(self, key, modifier=PLAIN):
        QTest.keyClick(self.canvas, key, modifier)
        self._done()

    def name_topic(self, topic, name):
        table = self.steps.topics.table
        index = table.topics.index([row.topic for row in table.topics.rows].index(topic), Column.NAME)
        table.scrollTo(index)
        if table.currentIndex() != index or table.state() != table.State.EditingState:
            QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(index).center())
        (editor,) = [box for box in table.findChildren(QLineEdit) if box.isVisible()]
        QTest.keyClicks(editor, name)
        QTest.keyClick(editor, Qt.Key.Key_Return)
        self._done()

    def pick_class(self, name):
        classes = self.steps.paint.classes
        (item,) = classes.findItems(name, Qt.MatchFlag.MatchExactly)
        QTest.mouseClick(classes.viewport(), LEFT, pos=classes.visualItemRect(item).center())
        self._done()

    def drag(self, *pixels, wait=True):
        """Press at the first (row, column) of the open image, and move through the others."""
        self.hold(pixels[0])
        self.move(*pixels[1:])
        self.release(pixels[-1], wait)

    def hold(self, pixel):
        self._mouse(QEvent.Type.MouseButtonPress, self._on_screen(pixel), LEFT, LEFT)

    def move(self, *pixels):
        for point in [self._on_screen(pixel) for pixel in pixels]:
            QTest.qWait(20)  # vispy drops moves that come too fast.
            self._mouse(QEvent.Type.MouseMove, point, NO_BUTTON, LEFT)

    def release(self, pixel, wait=True):
        QTest.qWait(20)
        self._mouse(QEvent.Type.MouseButtonRelease, self._on_screen(pixel), LEFT, NO_BUTTON)
        self._done(wait)

    def _on_screen(self, pixel):
        canvas = Canvas.of(self.controller)
        image = canvas.shelf.reference
        world = np.array(image.data_to_world([0] * (image.ndim - 2) + list(pixel))[-2:])
        down, across = (world - canvas.shelf.camera.center[-2:]) * canvas.shelf.camera.zoom
        return QPointF(across + self.canvas.width() / 2, down + self.canvas.height() / 2)

    def _mouse(self, kind, point, button, held):
        event = QMouseEvent(kind, point, self.canvas.mapToGlobal(point), button, held, PLAIN)
        QApplication.sendEvent(self.canvas, event)

    def _done(self, wait=True):
        if wait:
            self.settle()
            assert not self.answers, "The window did not ask."
