"""The plugin's life in one viewer, from the first opening of the dock until the window closes."""

from __future__ import annotations

import atexit

from napari import Viewer
from qtpy.QtCore import QCoreApplication, QEvent, QObject, Qt
from qtpy.QtWidgets import QWidget

from rtm_napari.panels.steps import Steps
from rtm_napari.window import dialogs, warm_up
from rtm_napari.window.controller import Controller
from rtm_napari.window.keys import bind_keys


class Session(QObject):
    def __init__(self, controller: Controller) -> None:
        self._window: QWidget = controller.viewer.window.main_menu.parentWidget()
        super().__init__(self._window)
        self.controller = controller
        self.steps = Steps(controller, self._window)
        self.opener = self.steps.opener
        self._closed = False
        warm_up.load_units()
        bind_keys(controller.viewer, self.steps.commands())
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
