"""Panels that work only while they are on screen, and the survey that they share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from qtpy.QtCore import QObject, QTimer, Signal
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import QWidget

from rtm_core.project.insight import Survey, surveying
from rtm_napari.controller.controller import Controller
from rtm_napari.controller.jobs import LONG_PATIENCE

CHANNEL = "survey"
PAUSE_MS = 350
"""After a retrain the canvas is redrawn first, and another stroke may follow."""
NO_TOPICS = "There are no topics yet. Press Discover, or paint two classes and train."
LOOKING = "Looking over the images…"


class Surveys(QObject):
    """Keeps a survey of the present model for as long as some visible panel wants one."""

    changed = Signal()
    dropped = Signal()
    """The topics, images or regions are other ones now."""

    @classmethod
    def of(cls, controller: Controller) -> Surveys:
        return controller.findChild(cls) or cls(controller)

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.survey: Survey | None = None
        """May lag one retrain behind, but always has the present topics, images and regions."""
        self._controller = controller
        self._watchers: set[int] = set()
        self._subject: tuple[Any, ...] | None = None
        self._fresh = False
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._start)
        controller.project_changed.connect(self._expire)
        controller.model_changed.connect(self._expire)
        controller.labels_changed.connect(self._on_edit)
        self._expire()

    def watch(self, panel: QWidget, wanted: bool) -> None:
        (self._watchers.add if wanted else self._watchers.discard)(id(panel))
        self._timer.start(0)

    def _present_subject(self) -> tuple[Any, ...] | None:
        """All that decides which topics and regions there are."""
        project = self._controller.project
        if not (project and (record := project.state.model)):
            return None
        topics = [topic.id for topic in project.topics]
        return (
            project.folder,
            project.images,
            project.state.excluded,
            topics,
            record.extractor,
            record.reading,
        )

    def _expire(self) -> None:
        self._controller.cancel(CHANNEL)
        self._fresh = False
        if (subject := self._present_subject()) != self._subject:
            self._subject, self.survey = subject, None
            self.dropped.emit()
            self.changed.emit()
        self._timer.start(PAUSE_MS if self.survey else 0)

    def _on_edit(self) -> None:
        if self._present_subject() != self._subject:
            self._expire()

    def _start(self) -> None:
        if not self._watchers:
            self._controller.cancel(CHANNEL)
        elif self._subject and not self._fresh and not self._controller.workers.jobs(CHANNEL):
            self._controller.run(CHANNEL, surveying, self._receive, patience=LONG_PATIENCE)

    def _receive(self, survey: Survey) -> None:
        self.survey, self._fresh = survey, not survey.pending
        self.changed.emit()


class Panel(QWidget):
    """Calls `refresh` once after any number of changes, and only when visible."""

    needs_survey = True

    def __init__(self, controller: Controller, also: Iterable[Any] = ()) -> None:
        """`also` holds further signals after which to refresh."""
        super().__init__()
        self.controller = controller
        self.surveys = Surveys.of(controller)
        self._refresher = QTimer(self, singleShot=True)
        self._refresher.timeout.connect(self._refresh_if_visible)
        signals = [controller.project_changed, controller.model_changed, controller.legend_changed, *also]
        for signal in [*signals, self.surveys.changed] if self.needs_survey else signals:
            signal.connect(self.refresh_soon)

    @property
    def has_topics(self) -> bool:
        return self.controller.project is not None and self.controller.project.model is not None

    def refresh(self) -> None:
        raise NotImplementedError

    def refresh_soon(self) -> None:
        self._refresher.start(0)

    def showEvent(self, event: QShowEvent | None) -> None:
        self.surveys.watch(self, self.needs_survey)
        self.refresh()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self.surveys.watch(self, False)

    def _refresh_if_visible(self) -> None:
        if self.isVisible():
            self.refresh()
