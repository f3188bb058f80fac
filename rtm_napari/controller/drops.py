"""Opens a project folder that is dropped on the viewer. Every other drop is left to napari."""

from pathlib import Path

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QMainWindow, QWidget

from rtm_napari.controller.opener import Opener
from rtm_napari.controller.recent import project_folder


class ProjectDrops(QObject):
    def __init__(self, opener: Opener, window: QMainWindow) -> None:
        super().__init__(opener)
        self._opener = opener
        for widget in window.centralWidget().findChildren(QWidget):
            if widget.acceptDrops():
                widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Drop:
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if len(paths) != 1 or not project_folder(paths[0]):
            return False
        event.accept()
        self._opener.open(paths[0])
        return True
