"""Step 5: write masks and tables, a report or the model, and apply a model to other images."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from rtm_core.images import AmbiguousAxes
from rtm_core.progress import Progress
from rtm_core.project.exports import ExportSettings
from rtm_napari.controller.controller import Controller
from rtm_napari.controller.jobs import Job
from rtm_napari.panels import guide
from rtm_napari.panels.banner import Banner
from rtm_napari.panels.steps.training_set import add_training_set
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import action, button, enable, menu_button, row
from rtm_napari.widgets.forms import SettingsForm
from rtm_napari.widgets.step import Step
from rtm_napari.widgets.text import plural, warn_skipped

if TYPE_CHECKING:
    from rtm_core.project import Snapshot
    from rtm_core.project.exports import ExportResult

RETRAIN_FIRST, AS_IT_IS = "Retrain first", "Go on without"
EXPORT_TOPICS = "Export the topics"
_CHANNEL = "export"
_MODELS = "Saved models (*.rtm project.json);;All files (*)"


class ExportPanel(Step):
    def __init__(self, controller: Controller, banner: Banner) -> None:
        super().__init__(5, "Export")
        self._controller, self._banner = controller, banner
        self._last: Path | None = None
        self.export = button("Export masks…", "Write one mask for each image into a folder.", self._export)
        self.more, self.menu = menu_button("More", "Other images, a report, or the model itself.")
        self._needing_model = [
            action(
                self.menu,
                "Apply to another folder…",
                "Make masks of images outside the project.",
                self._apply,
            ),
            action(self.menu, "Save a report…", "One web page of topics, examples and areas.", self._report),
            action(self.menu, "Save the model…", "One file, to use on other images later.", self._save_model),
        ]
        action(
            self.menu, "Apply a saved model…", "Choose a model, then a folder of images.", self._apply_saved
        )
        add_training_set(self.menu, controller, banner, self)
        self.add(row(self.export, self.more, stretch=self.export))
        self.form = SettingsForm(ExportSettings)
        self.form.setContentsMargins(22, 0, 0, 0)
        self.options_link = self.fold("Options", "The format, and tables, overlays and outlines.", self.form)
        controller.model_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        for control in (self.export, *self._needing_model):
            enable(control, guide.why_no_model(self._controller.project))

    def _when_current(self, go_on: Callable[[], object]) -> None:
        """Offer to retrain first if the labels are newer than the model."""
        controller = self._controller
        controller.flushing.emit()
        answer: str | None = AS_IT_IS
        if controller.project and controller.project.stale:
            question = (
                "Your labels or settings are newer than the model, so the results would not follow them."
            )
            answer = dialogs.choice(self, question, [RETRAIN_FIRST, AS_IT_IS])
        if answer == RETRAIN_FIRST:
            controller.retrain(then=go_on)
        elif answer:
            go_on()

    def _options(self) -> dict[str, Any] | None:
        project, options = self._controller.project, self.form.values()
        if project and not (options["topics"] or project.legend.names or project.categories or project.stale):
            question = "No topic has a name yet, so there are no classes. Name some in step 3, or:"
            return options | {"topics": True} if dialogs.choice(self, question, [EXPORT_TOPICS]) else None
        return options

    def _export(self) -> None:
        if (options := self._options()) and (out := self._ask_destination()):
            self._when_current(
                partial(self._write, lambda snapshot, progress: snapshot.export(out, progress, **options))
            )

    def _apply(self) -> None:
        if options := self._options():
            self._ask_and_predict(None, options)

    def _apply_saved(self) -> None:
        if model := dialogs.file(self, "Choose a saved model", _MODELS):
            self._ask_and_predict(model, self.form.values())

    def _ask_and_predict(self, model: Path | None, options: dict[str, Any]) -> None:
        if (images := dialogs.folder(self, "Choose a folder of images")) and (out := self._ask_destination()):
            predict = partial(self._predict, model, images, out, options)
            predict() if model else self._when_current(predict)

    def _predict(self, model: Path | None, images: Path, out: Path, options: dict[str, Any]) -> None:
        own = self._controller.project.snapshot() if self._controller.project else None

        def work(progress: Progress) -> ExportResult:
            from rtm_core import Project

            snapshot = Project.load_model(model) if model else own
            assert snapshot is not None
            return snapshot.predict(images, out, progress, **options)

        def ask(error: AmbiguousAxes) -> None:
            if axes := dialogs.axes(self, error):
                self._predict(model, images, out, options | {"axes": axes})

        job = Job(_CHANNEL, lambda: work, self._note, "Making masks", recover={AmbiguousAxes: ask})
        self._controller.workers.submit(job, replace=False)

    def _ask_destination(self) -> Path | None:
        out = dialogs.folder(self, "Choose a folder for the masks", self._last)
        self._last = out or self._last
        return out

    def _write(self, work: Callable[[Snapshot, Progress], ExportResult]) -> None:
        self._controller.run(f"{_CHANNEL} {self._last}", work, self._note, "Exporting")

    def _note(self, result: ExportResult) -> None:
        done = f"Wrote the masks of {plural(len(result.written), 'image')} to {result.folder.name}."
        self._offer(" ".join([done, *result.notes]), "Show the folder", result.folder)
        warn_skipped(result.skipped.values())

    def _offer(self, text: str, command: str, path: Path) -> None:
        self._banner.note(
            text, {command: (str(path), lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(path))))}
        )

    def _report(self) -> None:
        if not (path := dialogs.new_file(self, "Save the report", Path("report.html"), "Web pages (*.html)")):
            return

        def write(snapshot: Snapshot, progress: Progress) -> None:
            from rtm_core.project.insight import write_report

            write_report(snapshot, path, progress)

        def done(_: None) -> None:
            self._offer(f"Saved the report as {path.name}.", "Open the report", path)

        self._when_current(lambda: self._controller.run("report", write, done, "Writing the report"))

    def _save_model(self) -> None:
        controller = self._controller
        if path := dialogs.new_file(self, "Save the model", Path("model.rtm"), "Saved models (*.rtm)"):
            self._when_current(
                lambda: controller.change(
                    "Saving the model",
                    lambda project, _: project.save_model(path),
                    lambda _: controller.noted.emit(f"Saved the model as {path.name}."),
                )
            )
