"""Opens what is dropped on the viewer, if it is a project or a microscope's file that no plugin reads."""

from pathlib import Path

from npe2 import PluginManager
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
        if len(paths) == 1 and project_folder(paths[0]):
            self._opener.open(paths[0])
        elif paths and all(map(_only_ours, paths)):
            self._opener.add(paths)
        else:
            return False
        event.accept()
        return True


def _only_ours(path: Path) -> bool:
    """napari's own reader claims some of these suffixes, but loses their axes and pixel size, or fails."""
    from rtm_core.images import SPECIAL_SUFFIXES

    if not path.name.lower().endswith(SPECIAL_SUFFIXES):
        return False
    readers = PluginManager.instance().iter_compatible_readers([str(path)])
    return all(reader.plugin_name == "napari" for reader in readers)
