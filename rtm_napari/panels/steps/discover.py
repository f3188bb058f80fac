"""Step 2: find topics, and change how many there are."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSlider, QSpinBox

from rtm_core.limits import MAX_TOPICS
from rtm_core.settings import ModelSettings
from rtm_napari.controller.controller import LEARN, Controller
from rtm_napari.panels import guide
from rtm_napari.widgets.controls import action, button, delay, enable, explain, menu_button, row
from rtm_napari.widgets.forms import SettingsForm
from rtm_napari.widgets.step import Step

_DISCOVERING, _RECOUNTING = "Discovering", "Changing the number of topics"
_SLIDER_END = 40
_REST_MS = 150


class DiscoverPanel(Step):
    def __init__(self, controller: Controller) -> None:
        super().__init__(2, "Find topics")
        self._controller = controller
        self.discover = button(
            "Discover",
            "Group the areas that look alike across all the images. Strokes are kept, and names carry over.",
            self._discover,
        )
        self.count = QSpinBox()
        self.count.setRange(0, MAX_TOPICS)
        self.count.setSpecialValueText("auto")
        self.count.setSuffix(" topics")
        self.count.setKeyboardTracking(False)
        self.count.setAlignment(Qt.AlignmentFlag.AlignCenter)
        explain(self.count, ModelSettings.model_fields["topics"].description or "")
        self.count.valueChanged.connect(self._on_count)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, _SLIDER_END)
        self.slider.setPageStep(1)
        self.slider.valueChanged.connect(self.count.setValue)
        explain(self.slider, "Fewer, broader topics to the left; more, narrower ones to the right.")
        self.more, self.menu = menu_button("More", "Other ways to discover.")
        self._rest = action(
            self.menu,
            "Discover in the rest",
            "Look for new topics only among what has no name.",
            self._discover_rest,
        )
        action(self.menu, "Try another grouping", "Discover again from another random start.", self._reseed)
        self.add(row(self.discover, self.slider, self.count, self.more, stretch=self.slider))
        self.advanced = SettingsForm(
            ModelSettings, [name for name in ModelSettings.model_fields if name != "topics"]
        )
        self.advanced.setContentsMargins(22, 0, 0, 0)
        self.advanced.changed.connect(self._configure)
        self.advanced_link = self.fold("Advanced", "The papers' models and their parameters.", self.advanced)
        self._settled = delay(controller, self._recount, _REST_MS)
        self._syncing = False
        controller.model_changed.connect(self._show_count)
        controller.labels_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        project = self._controller.project
        for control in (self.discover, self.slider, self.count, self.more, self.advanced_link):
            enable(control, guide.why_no_images(project))
        named = project and any(topic.class_id for topic in project.topics)
        enable(self._rest, None if named else "Name at least one topic first.")
        if project:
            self.advanced.show_values(project.model_settings)

    def _discovered(self) -> bool:
        project = self._controller.project
        return bool(project and project.state.model and project.state.model.discovered)

    def _show_count(self) -> None:
        project = self._controller.project
        asked = self._settled.isActive() or self.slider.isSliderDown() or self._controller.workers.jobs(LEARN)
        if project and not asked:
            self._syncing = True
            self.count.setValue(len(project.topics) if self._discovered() else project.model_settings.topics)
            self._syncing = False

    def _on_count(self, count: int) -> None:
        self.slider.blockSignals(True)
        self.slider.setMaximum(max(_SLIDER_END, count))
        self.slider.setValue(count)
        self.slider.blockSignals(False)
        if not self._syncing:
            self._settled.start()

    def _recount(self) -> None:
        project, count = self._controller.project, self.count.value()
        if project and count and self._discovered() and project.state.model_is_current():
            self._controller.learn(
                _RECOUNTING,
                lambda snapshot, progress: snapshot.set_topic_count(count, progress),
                replace=True,
            )

    def _discover(self, **settings: Any) -> None:
        self._settled.stop()
        settings = {"topics": self.count.value(), "quick": not self._discovered()} | settings
        self._controller.select_topic(None)
        self._controller.learn(
            _DISCOVERING,
            lambda snapshot, progress: snapshot.discover(progress, **settings),
            replace=True,
            then=self._note_sample,
        )

    def _note_sample(self) -> None:
        if (project := self._controller.project) and project.state.model_record().sampled:
            self._controller.noted.emit(
                "These first topics are from a sample. Discover again to use all the images."
            )

    def _discover_rest(self) -> None:
        self._discover(rest=True, topics=0)

    def _reseed(self) -> None:
        if project := self._controller.project:
            self._discover(seed=(project.model_settings.seed + 1) % 2**31)

    def _configure(self) -> None:
        self._controller.edit(lambda project: project.configure(**self.advanced.values()))
        self._controller.noted.emit("Press Discover or Retrain to use the new settings.")
