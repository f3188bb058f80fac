"""The working scale: its one control, a preview of what the model sees, and the search for a better one."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap, QShowEvent
from qtpy.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from rtm_core import RtmError
from rtm_core.arrays import Array
from rtm_core.progress import Progress
from rtm_core.project import insight
from rtm_core.settings import FeatureSettings
from rtm_napari.controller.controller import Controller
from rtm_napari.widgets.controls import button, delay, enable, explain
from rtm_napari.widgets.drawing import as_image
from rtm_napari.widgets.forms import SettingsForm
from rtm_napari.widgets.text import plain_label

if TYPE_CHECKING:
    from rtm_core.project import Snapshot
    from rtm_core.project.insight import ScaleComparison, ScaleInUse

_PREVIEW, _COMPARE = "scale preview", "compare scales"
_SIDE = 120
_FIND = "Find the best"


class ScalePanel(QWidget):
    """A new value is only previewed until it is applied, since applying prepares every image again."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._saved: float | None = None
        self.form = SettingsForm(FeatureSettings, ["scale"])
        self.value = self.form.fields["scale"]
        self.value.step = 0.05
        self.value.native.setDecimals(2)
        self.value.native.setSpecialValueText("auto")
        self.preview = QLabel()
        self.preview.setFixedSize(_SIDE, _SIDE)
        self.preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        explain(
            self.preview, "What the model takes in at one look. It should hold one whole thing, or several."
        )
        self.description, self.verdict = plain_label(), plain_label()
        self.apply = button("Apply", "Prepare the images at this scale, and learn again.", self._apply)
        self.find = button(
            _FIND, "Try other scales on your labels. Nothing changes until you apply one.", self._find
        )
        self._arrange()
        self._later = delay(self, self._look, 100)
        self.form.changed.connect(self._later.start)
        for signal in (controller.image_changed, controller.labels_changed):
            signal.connect(self._refresh)

    def _arrange(self) -> None:
        beside = QVBoxLayout()
        for widget in (self.description, self.apply, self.find):
            beside.addWidget(widget)
        middle = QHBoxLayout()
        middle.addWidget(self.preview)
        middle.addLayout(beside, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.form)
        layout.addLayout(middle)
        layout.addWidget(self.verdict)
        self.apply.hide()
        self.verdict.hide()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._later.start()

    def _refresh(self) -> None:
        project = self._controller.project
        if project and project.feature_settings.scale != self._saved:
            self._saved = project.feature_settings.scale
            self.form.show_values(project.feature_settings)
        if self.isVisible():
            self._later.start()

    def _look(self) -> None:
        controller = self._controller
        if controller.image is not None:
            work = partial(_look, controller.image, controller.plane, self.value.value)
            controller.run(_PREVIEW, work, self._show)

    def _show(self, seen: tuple[ScaleInUse, Array] | None) -> None:
        self.apply.setVisible(seen is not None and self.value.value != self._saved)
        if seen is None:
            self.preview.clear()
            self.description.clear()
            return
        in_use, picture = seen
        smooth = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        self.preview.setPixmap(QPixmap.fromImage(as_image(picture)).scaled(_SIDE, _SIDE, *smooth))
        self.description.setText(in_use.description)
        self.apply.setText(f"Apply ({insight.duration(in_use.preparing)})")
        self.find.setText(f"{_FIND} ({insight.duration(in_use.comparing)})" if in_use.comparing else _FIND)
        enable(self.find, None if in_use.comparing else "Paint two classes on at least two images first.")

    def _apply(self) -> None:
        controller, scale = self._controller, self.value.value
        self.verdict.hide()
        controller.edit(lambda project: project.configure(scale=scale))
        if controller.project and controller.project.topics and controller.project.stale:
            controller.retrain()

    def _find(self) -> None:
        self._controller.run(_COMPARE, insight.compare_scales, self._offer, "Comparing scales")

    def _offer(self, comparison: ScaleComparison) -> None:
        self.verdict.setText(str(comparison))
        self.verdict.show()
        if comparison.best != comparison.present:
            self.value.value = comparison.best


def _look(
    name: str, plane: int, scale: float, snapshot: Snapshot, progress: Progress
) -> tuple[ScaleInUse, Array] | None:
    trial = insight.at_scale(snapshot, scale)
    try:
        return insight.scale_in_use(trial, name), insight.scale_preview(trial, name, plane)
    except RtmError:
        return None  # Opening the image has given the reason.
