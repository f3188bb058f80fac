import pytest
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QApplication


class Hands:
    """Shows a panel, and works it with real mouse and key events."""

    def __init__(self, qtbot, settle):
        self.qtbot, self._settle, self.panel = qtbot, settle, None

    def open(self, panel, width=400, height=600):
        self.panel = panel
        self.qtbot.addWidget(panel)
        panel.resize(width, height)
        with self.qtbot.waitActive(panel, timeout=60_000):
            panel.show()
            panel.activateWindow()
        self.settle()
        return panel

    def settle(self):
        """Also wait for the panel's own timers, and the thumbnails that its painting asks for."""
        while True:
            self._settle()
            self.panel.repaint()
            QApplication.processEvents()
            timers = [timer for timer in self.panel.findChildren(QTimer) if timer.isSingleShot()]
            if not any(timer.isActive() for timer in timers):
                return self._settle()

    def click(self, widget, position=None, modifier=Qt.KeyboardModifier.NoModifier):
        position = position or widget.rect().center()
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, modifier, position)
        self.settle()

    def click_item(self, view, row, column=0, add=False):
        index = view.model().index(row, column)
        view.scrollTo(index)
        modifier = Qt.KeyboardModifier.ControlModifier if add else Qt.KeyboardModifier.NoModifier
        self.click(view.viewport(), view.visualRect(index).center(), modifier)

    def tick(self, box):
        self.qtbot.keyClick(box, Qt.Key.Key_Space)
        self.settle()

    def choose(self, choice, text):
        steps = choice.findText(text) - choice.currentIndex()
        for _ in range(abs(steps)):
            self.qtbot.keyClick(choice, Qt.Key.Key_Down if steps > 0 else Qt.Key.Key_Up)
        assert choice.currentText() == text
        self.settle()

    def pick(self, button, text):
        """Click an entry of a button's menu."""
        assert button.isEnabled()
        menu = button.menu()
        menu.popup(button.mapToGlobal(button.rect().center()))
        entry = next(action for action in menu.actions() if action.text() == text)
        self.click(menu, menu.actionGeometry(entry).center())


@pytest.fixture
def hands(qtbot, settle):
    return Hands(qtbot, settle)
