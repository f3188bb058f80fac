"""The main dock's banner, which says what to do next or what went wrong."""

from collections.abc import Callable, Mapping
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QVBoxLayout

from rtm_core import RtmError, WeightsUnavailable
from rtm_napari.controller.controller import LEARN, Controller
from rtm_napari.controller.opener import Opener
from rtm_napari.panels import guide
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import button, explain, row
from rtm_napari.widgets.step import set_state
from rtm_napari.widgets.text import plain_label, plural

Offers = Mapping[str, tuple[str, Callable[[], object]]]
"""By button text, its tooltip and what it does."""


class Banner(QFrame):
    def __init__(self, controller: Controller, opener: Opener) -> None:
        super().__init__()
        self.setObjectName("rtm_banner")
        self._controller, self._opener = controller, opener
        self._note: tuple[str, Offers, object] | None = None
        self._task: tuple[str, Offers] | None = None
        self._new: dict[Path, list[Path]] = {}
        self._no_weights, self._failure = False, ""
        self.only_problems = False
        self.label = plain_label()
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setMinimumHeight(2 * self.label.fontMetrics().lineSpacing())
        self.buttons = [button("", "", lambda index=index: self._press(index)) for index in range(2)]  # type: ignore[misc]
        self._offers: Offers = {}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 3, 6, 3)
        layout.setSpacing(2)
        layout.addWidget(self.label)
        layout.addLayout(row(*self.buttons))
        controller.labels_changed.connect(self.refresh)
        controller.project_changed.connect(self._on_project)
        controller.failed.connect(self._on_failure)
        controller.busy_changed.connect(self._on_busy)
        controller.noted.connect(self.note)
        controller.leaving.connect(self._forget_new)
        opener.found_new.connect(self._offer_new)
        self.refresh()

    def note(self, text: str, offers: Offers | None = None) -> None:
        """Show a line until the project next changes."""
        project = self._controller.project
        self._note = text, offers or {}, project and project.revision
        self.refresh()

    def set_task(self, text: str = "", offers: Offers | None = None) -> None:
        """Show an instruction until it is replaced, or removed with no arguments."""
        self._task = (text, offers or {}) if text else None
        self.refresh()

    def refresh(self) -> None:
        project = self._controller.project
        if self._note and self._note[2] != (project and project.revision):
            self._note = None
        problem = self._problem()
        text, self._offers = problem or self._task or self._news()
        self.label.setText(text)
        offers = list(self._offers.items())
        for index, control in enumerate(self.buttons):
            control.setVisible(index < len(offers))
            if index < len(offers):
                control.setText(offers[index][0])
                explain(control, offers[index][1][0])
        if self.parentWidget():  # Showing it before it has a parent would open a window.
            self.setHidden(self.only_problems and problem is None)
        set_state(self, "problem", problem is not None or text == self._failure)

    def _news(self) -> tuple[str, Offers]:
        """The note, with the offer of new images until that is answered. Otherwise what to do next."""
        text, offers = self._note[:2] if self._note else ("", {})
        if offers or not self._new or (text and text == self._failure):
            return text or self._hint(), offers
        paths = [path for paths in self._new.values() for path in paths]
        found = f"Found {plural(len(paths), 'new image')} in the folder, such as {paths[0].name}."
        return f"{text} {found}".strip(), {
            "Add them": ("Make them part of this project.", self._add_new),
            "Leave them out": ("Do not ask again. Step 1's More menu can still add them.", self._leave_new),
        }

    def _offer_new(self, found: dict[Path, list[Path]]) -> None:
        self._new = found
        self.refresh()

    def _forget_new(self) -> None:
        self._new = {}

    def _add_new(self) -> None:
        self._opener.add_new(self._new)
        self._offer_new({})

    def _leave_new(self) -> None:
        found, self._new = self._new, {}
        self._controller.edit(lambda project: project.leave_out(found))

    def _hint(self) -> str:
        if learning := self._controller.workers.jobs(LEARN):
            return f"{learning[0].title}… You can go on looking and painting meanwhile."
        return guide.advice(self._controller.project)

    def _on_busy(self) -> None:
        if self._controller.workers.jobs(LEARN):
            self._note = None
        self.refresh()

    def _press(self, index: int) -> None:
        list(self._offers.values())[index][1]()

    def _problem(self) -> tuple[str, Offers] | None:
        project = self._controller.project
        if project and project.unsaved:
            return "The latest work could not be saved. It is safe for as long as napari stays open.", {
                "Try again": ("Save in the same folder.", self._controller.save),
                "Save elsewhere…": ("Go on in another folder.", self._opener.save_as),
            }
        if self._no_weights:
            return "The pretrained network could not be downloaded. Classic features work without it.", {
                "Use classic features": ("They need no download, and are less accurate.", self._use_classic),
                "Choose weights file…": ("A model.safetensors from another computer.", self._choose_weights),
            }
        if project and (missing := project.missing):
            return (
                f"{plural(len(missing), 'image')} went missing, such as {missing[0]}. Labels are kept.",
                {
                    "Find them…": ("Choose the folder that the images are in now.", self._relink),
                    "Remove them": ("Take them and their labels out of the project.", self._remove_missing),
                },
            )
        return None

    def _on_project(self) -> None:
        self._no_weights, self._note = False, None
        if (project := self._controller.project) and (changed := project.changed):
            self.note(
                f"{plural(len(changed), 'image')} changed on disk, such as {changed[0]}. Check the labels."
            )

    def _on_failure(self, error: RtmError) -> None:
        self._no_weights |= isinstance(error, WeightsUnavailable)
        # napari's notification shows only its first words, and not the remedy.
        self._failure = str(error)
        self.note(self._failure)

    def _use_classic(self) -> None:
        self._controller.edit(lambda project: project.configure(features="classic"))
        self._resume()

    def _choose_weights(self) -> None:
        if file := dialogs.file(self, "Choose the weights", "Weights (*.safetensors)"):

            def install(*_: object) -> None:
                from rtm_core.features import install_weights

                install_weights(file)

            self._controller.run("weights", install, lambda _: self._resume(), "Reading the weights")

    def _resume(self) -> None:
        self._no_weights, self._note = False, None
        self.refresh()
        self._controller.resume()

    def _relink(self) -> None:
        if folder := dialogs.folder(self, "Where are the images now?"):
            self._controller.change(
                "Looking for the images",
                lambda project, progress: project.relink(folder, progress),
                lambda found: self.note(f"Found {plural(len(found), 'image')}."),
            )

    def _remove_missing(self) -> None:
        self._controller.edit(lambda project: project.remove_images(project.missing))
