"""The last lines of the main dock."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar, QVBoxLayout, QWidget
from superqt import QElidingLabel

from rtm_core import RtmError
from rtm_napari.controller.controller import PREPARE, Controller
from rtm_napari.controller.jobs import LONG_PATIENCE
from rtm_napari.layers.canvas import Canvas
from rtm_napari.panels.keys import KEYS
from rtm_napari.widgets.controls import button, row
from rtm_napari.widgets.text import plain_label

if TYPE_CHECKING:
    from rtm_core.project import Snapshot


class Footer(QWidget):
    """Progress and Cancel while there is work, and otherwise the topic under the cursor or the device.

    Above that is a warning while the open image is far from what the model has seen.
    """

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._device, self._pointed = controller, "", ""
        self.label = QElidingLabel()
        self.label.setTextFormat(Qt.TextFormat.PlainText)
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(90, 10)
        self.cancel = button("Cancel", "Stop this. Nothing that you made is lost.", controller.cancel)
        self.show_all = button(
            "Show all", "Stop lighting up one topic.", lambda: controller.select_topic(None)
        )
        line = QWidget()
        line.setLayout(row(self.label, self.show_all, self.bar, self.cancel, stretch=self.label))
        line.setFixedHeight(24)
        self.warning = plain_label()
        self.warning.setStyleSheet("background: rgba(230, 140, 0, 80); border-radius: 4px; padding: 3px 6px;")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(self.warning)
        layout.addWidget(line)
        self._warn(None)
        for signal in (controller.model_changed, controller.image_changed, controller.project_changed):
            signal.connect(self._find_doubt)
        controller.busy_changed.connect(self.refresh)
        controller.workers.progressed.connect(self.refresh)
        controller.selection_changed.connect(self.refresh)
        controller.model_changed.connect(self._point_at)
        controller.image_changed.connect(self._point_at)
        controller.project_changed.connect(self._find_device)
        controller.viewer.mouse_move_callbacks.append(self._on_move)
        self.refresh()

    def refresh(self) -> None:
        jobs = [job for job in self._controller.workers.jobs() if job.title]
        self.bar.setVisible(bool(jobs))
        self.cancel.setVisible(bool(jobs))
        selected = self._controller.selected_topic
        self.show_all.setVisible(selected is not None)
        if not jobs:
            self.label.setText(
                self._pointed or (f"Topic {selected} is lit up." if selected else self._device)
            )
            return
        job = min(jobs, key=lambda job: (not job.status[0], job.channel == PREPARE))
        stage, done, total = job.status
        self.bar.setRange(0, 1000 if total or not stage else 0)
        self.bar.setValue(1000 * done // max(total, 1))
        self.label.setText(f"{stage or job.title}…" + (f" {100 * done // total}%" if total else ""))

    def _on_move(self, viewer: object, event: Any) -> None:
        self._point_at(Canvas.of(self._controller).data_position(event.position))

    def _point_at(self, pixel: tuple[int, int] | None = None) -> None:
        topic = Canvas.of(self._controller).maps.describe(pixel)
        pointed = topic and f"{topic}   ({KEYS['hide overlays']} hides the colours)"
        if pointed != self._pointed:
            self._pointed = pointed
            self.refresh()

    def _find_doubt(self) -> None:
        controller, name = self._controller, self._controller.image
        if name != self._doubted:
            self._warn(None)

        def find(snapshot: Snapshot, _: object) -> str | None:
            with suppress(RtmError):  # Drawing the image's mask fails alike, and tells the user.
                return snapshot.doubt(name) if name and snapshot.topics else None
            return None

        controller.run("doubt", find, self._warn, patience=LONG_PATIENCE)

    def _warn(self, text: str | None) -> None:
        self._doubted = text and self._controller.image
        self.warning.setText(text or "")
        self.warning.setVisible(bool(text))

    def _find_device(self) -> None:
        def find(snapshot: Snapshot, _: object) -> str:
            from rtm_core.features import feature_kind

            settings = snapshot.feature_settings
            return f"{settings.features.capitalize()} features, running on {feature_kind(settings).device()}"

        self._controller.run("device", find, self._show_device)

    def _show_device(self, text: str) -> None:
        self._device = text
        self.refresh()
