"""Thumbnails made in the background, only for what a view is really showing."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QObject, QTimer, Signal
from qtpy.QtGui import QPixmap

from rtm_core import RtmError
from rtm_core.arrays import Array
from rtm_core.progress import Progress
from rtm_napari.controller.controller import Controller
from rtm_napari.widgets.drawing import as_image

if TYPE_CHECKING:
    from rtm_core.project import Snapshot

Render = Callable[["Snapshot", Any], Array]
KEPT = 600
BATCH = 16


class Pictures(QObject):
    """Views call `get` as they paint, and paint again on `arrived`; what scrolled away is never made."""

    arrived = Signal()

    def __init__(self, controller: Controller, render: Render, parent: QObject) -> None:
        super().__init__(parent)
        self._controller, self._render = controller, render
        self._channel = f"pictures {id(self)}"
        self._kept: OrderedDict[Hashable, QPixmap] = OrderedDict()
        self._outdated: set[Hashable] = set()
        self._wanted: dict[Hashable, None] = {}
        self._timer = QTimer(self, singleShot=True, interval=20)
        self._timer.timeout.connect(self._fetch)
        controller.project_changed.connect(self.clear)

    def get(self, key: Hashable) -> QPixmap | None:
        """The picture if there is one yet, even an outdated one. It is null if the image is unreadable."""
        if key not in self._kept or key in self._outdated:
            self._wanted[key] = None
            if not self._timer.isActive():
                self._timer.start()
        if key in self._kept:
            self._kept.move_to_end(key)
        return self._kept.get(key)

    def renew(self) -> None:
        """Make every picture again when it is next shown, and show the old one until then."""
        self._controller.cancel(self._channel)
        self._outdated = set(self._kept)
        self._wanted.clear()
        self.arrived.emit()

    def clear(self) -> None:
        self._kept.clear()
        self.renew()

    def _fetch(self) -> None:
        keys = [key for key in self._wanted if key not in self._kept or key in self._outdated]
        self._wanted.clear()
        if self._controller.workers.jobs(self._channel):
            self._timer.start()
        elif keys:
            self._controller.run(self._channel, partial(_make, self._render, keys[:BATCH]), self._keep)
        else:
            self.arrived.emit()

    def _keep(self, answer: tuple[Hashable, Array | None]) -> None:
        key, pixels = answer
        self._kept[key] = QPixmap() if pixels is None else QPixmap.fromImage(as_image(pixels))
        self._outdated.discard(key)
        if len(self._kept) > KEPT:
            self._kept.popitem(last=False)
        self.arrived.emit()


def _make(
    render: Render, keys: list[Hashable], snapshot: Snapshot, progress: Progress
) -> Iterator[tuple[Hashable, Array | None]]:
    for key in keys:
        try:
            yield key, render(snapshot, key)
        except RtmError:
            # The view marks the picture as unreadable, and opening the image gives the reason.
            yield key, None
