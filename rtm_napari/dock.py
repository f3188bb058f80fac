"""The main dock, and the plugin's life in one viewer. Closing and reopening the dock loses nothing."""

from __future__ import annotations

import atexit

from app_model.types import KeyCode, KeyMod
from napari import Viewer
from qtpy.QtCore import QCoreApplication, QEvent, QObject, QSize, Qt
from qtpy.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from rtm_napari.controller.controller import Controller
from rtm_napari.controller.drops import ProjectDrops
from rtm_napari.layers import warm_up
from rtm_napari.layers.canvas import Canvas
from rtm_napari.layers.undo import Undo
from rtm_napari.panels.keys import bind_key, bind_keys
from rtm_napari.panels.main import Steps
from rtm_napari.widgets import dialogs


class MainDock(QWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        # napari passes a proxy, under which a layer is not identical to itself.
        self.session = Session.of(getattr(napari_viewer, "__wrapped__", napari_viewer))
        self.controller = self.session.controller
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.session.move_into(self)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        return QSize(410, 640)

    def event(self, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.session.move_out_of(self)
            self.deleteLater()
        return super().event(event)


class Session(QObject):
    def __init__(self, controller: Controller) -> None:
        self._window: QWidget = controller.viewer.window.main_menu.parentWidget()
        super().__init__(self._window)
        self.controller = controller
        self.canvas = Canvas.of(controller)
        self.steps = Steps(controller, self._window)
        self.opener = self.steps.opener
        self._closed = False
        warm_up.load_units()
        bind_keys(controller.viewer, self.steps.commands())
        history, undo_key = Undo.of(controller), KeyMod.CtrlCmd | KeyCode.KeyZ
        bind_key(controller.viewer, undo_key, lambda: history.on_key(history.undo))
        bind_key(controller.viewer, KeyMod.Shift | undo_key, lambda: history.on_key(history.redo))
        ProjectDrops(self.opener, self._window)
        self._window.installEventFilter(self)
        self._window.destroyed.connect(self._stop)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.close)
        atexit.register(self._on_exit)

    @classmethod
    def of(cls, viewer: Viewer) -> Session:
        """The viewer's session, begun if need be."""
        window = viewer.window.main_menu.parentWidget()
        found = window.findChildren(cls, options=Qt.FindChildOption.FindDirectChildrenOnly)
        return found[0] if found else cls(Controller(viewer))

    def move_into(self, dock: QWidget) -> None:
        if (layout := dock.layout()) is not None:
            layout.addWidget(self.steps)
        self.steps.show()

    def move_out_of(self, dock: QWidget) -> None:
        if self.steps.parent() is dock:
            self.controller.save()
            self.steps.setParent(self._window)
            self.steps.hide()

    def close(self) -> None:
        if not self._closed:
            self.steps.close_workbench()
            self._stop()

    def _stop(self) -> None:
        if not self._closed:
            self._closed = True
            atexit.unregister(self._on_exit)
            self.controller.close()

    def _on_exit(self) -> None:
        """A script ended with the window open. Save, and hide the panels before Qt's objects go."""
        self._window.hide()
        self.close()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.Close and not self._closed:
            if not self.controller.save() and self._window.isVisible() and not self._may_lose_work():
                event.ignore()
                return True
            # napari may yet ask whether to close, and be told no, if the click came from the user.
            if not event.spontaneous():
                self.close()
        return False

    def _may_lose_work(self) -> bool:
        question = "The latest work could not be saved. Close napari and lose it?"
        return dialogs.choice(self._window, question, ["Keep napari open", "Close anyway"]) == "Close anyway"
