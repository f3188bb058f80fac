"""The rarer ways to label: accepting a prediction, image categories, and importing from files."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QMenu, QWidget

from rtm_core.progress import Progress
from rtm_napari.controller.controller import Controller
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import action, enable
from rtm_napari.widgets.text import caption, plural

if TYPE_CHECKING:
    from rtm_core import Project
    from rtm_core.project import Imported

ZERO_UNLABELLED, ZERO_CLASS = "Not labelled", "A class, such as the background"
NO_LIST, WITH_LIST = "Import", "Choose a list of class names…"
REPLACE = "Replace my labels there"
_TABLES = "Tables (*.txt *.csv *.tsv);;All files (*)"


class LabelMenu(QMenu):
    def __init__(self, controller: Controller, parent: QWidget) -> None:
        super().__init__(parent)
        self._controller, self._parent = controller, parent
        self._accept = action(
            self,
            "Accept the prediction",
            "Make the classes shown the labels of this image.",
            self._accept_prediction,
        )
        self._complete = action(
            self, "This image is complete", "Its labels name every class that is in it.", self._set_complete
        )
        self._complete.setCheckable(True)
        self._clear = action(self, "Clear this image's labels", "Undo brings them back.", self._clear_labels)
        self._category = action(
            self, "", "A name for the whole image, such as tumour or control.", self._set_category
        )
        self.addSeparator()
        action(
            self,
            "Import masks…",
            "Take labels from a folder of masks named like the images.",
            self._ask_masks,
        )
        action(
            self,
            "Import categories…",
            "From a CSV with the columns image and category.",
            self._ask_categories,
        )
        action(
            self,
            "Take categories from subfolders",
            "Each image's category is the name of its folder.",
            partial(self._import_categories, None),
        )
        self.aboutToShow.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        project, name = self._controller.project, self._controller.image
        category = project.categories.get(name or "") if project else None
        self._category.setText(
            caption(f"Category: {category}…") if category else "Give this image a category…"
        )
        if project:
            self._controller.flushing.emit()
            unlabelled = None if name in project.labelled else "This image has no labels."
            enable(self._accept, None if project.legend.names else "Name topics, or paint and train, first.")
            enable(self._complete, unlabelled)
            enable(self._clear, unlabelled)
            self._complete.setChecked(name in project.complete)

    def _accept_prediction(self) -> None:
        name, plane = self._controller.image or "", self._controller.plane
        self._controller.change(
            "Accepting",
            lambda project, progress: project.accept_prediction(name, plane, progress),
            lambda _: self._controller.noted.emit(
                f"{name} is labelled and complete. The brush can correct it."
            ),
        )

    def _set_complete(self) -> None:
        name = self._controller.image or ""
        self._controller.edit(lambda project: project.set_complete(name, name not in project.complete))

    def _clear_labels(self) -> None:
        self._controller.edit(lambda project: project.clear_labels([self._controller.image or ""]))

    def _set_category(self) -> None:
        project, name = self._controller.project, self._controller.image
        if project and name is not None:
            known = dict.fromkeys(
                [project.categories.get(name, ""), *sorted(set(project.categories.values())), ""]
            )
            category = dialogs.item(self._parent, f"Category of {name} (empty for none):", list(known), True)
            if category is not None:
                self._controller.edit(lambda project: project.set_category(name, category))

    def _ask_categories(self) -> None:
        if file := dialogs.file(self._parent, "Choose a table of categories", _TABLES):
            self._import_categories(file)

    def _import_categories(self, file: Path | None) -> None:
        self._controller.change(
            "Importing", lambda project, _: project.import_categories(file), partial(self._note, "categories")
        )

    def _ask_masks(self) -> None:
        if not (folder := dialogs.folder(self._parent, "Choose a folder of masks")):
            return
        question = "A text file with one name a line can name the masks' values 1, 2, 3 and so on."
        answer = dialogs.choice(self._parent, question, [NO_LIST, WITH_LIST])
        if answer == NO_LIST:
            self._import_masks(folder)
        elif answer and (classes := dialogs.file(self._parent, "Choose the list of class names", _TABLES)):
            self._import_masks(folder, classes=classes)

    def _import_masks(self, folder: Path, **answers: Any) -> None:
        """An import that fails changes nothing, so it is simply tried again with each answer."""
        from rtm_core.annotations import AmbiguousZero
        from rtm_core.project import WouldOverwrite

        def ask_zero(error: AmbiguousZero) -> None:
            question = "These masks have only one value besides 0. What does 0 mean?"
            answer = dialogs.choice(self._parent, question, [ZERO_CLASS, ZERO_UNLABELLED])
            if answer == ZERO_UNLABELLED:
                self._import_masks(folder, **answers, zero_is="unlabelled")
            elif answer and (name := dialogs.text(self._parent, "Name of the class of 0:", "background")):
                self._import_masks(folder, **answers, zero_is=name)

        def ask_overwrite(error: WouldOverwrite) -> None:
            if dialogs.choice(self._parent, f"{error} Undo can bring them back.", [REPLACE]):
                self._import_masks(folder, **answers, overwrite=True)

        def work(project: Project, progress: Progress) -> Imported:
            return project.import_masks(folder, progress=progress, **answers)

        questions = {AmbiguousZero: ask_zero, WouldOverwrite: ask_overwrite}
        self._controller.change("Importing masks", work, partial(self._note, "labels"), questions)  # type: ignore[arg-type]

    def _note(self, what: str, imported: Imported) -> None:
        done = f"Imported {what} for {plural(len(imported.images), 'image')}. Train to use them."
        self._controller.noted.emit(" ".join([done, *imported.notes]))
