"""The main dock. Its content belongs to the viewer, so that closing and reopening it loses nothing."""

from napari import Viewer
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from rtm_napari.window.session import Session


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
