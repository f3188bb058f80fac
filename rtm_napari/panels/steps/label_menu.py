"""The rarer ways to label: accepting a prediction, marking it done, image categories, and importing."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.layers import Labels
from qtpy.QtWidgets import QMenu, QWidget

from rtm_core import RtmError
from rtm_core.progress import Progress
from rtm_napari.controller.controller import Controller
from rtm_napari.panels.steps import label_layers
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import action, enable
from rtm_napari.widgets.text import caption, plural

if TYPE_CHECKING:
    from rtm_core import Project
    from rtm_core.project import Imported

ZERO_UNLABELLED, ZERO_CLASS = "Not labelled", "A class, such as the background"
NO_LIST, WITH_LIST = "Import", "Choose a list of class names…"
REPLACE = "Replace my labels there"
_CLASSES_IN_A_NOTE = 6
"""More would push the steps out of a small window."""
_TABLES = "Tables (*.txt *.csv *.tsv);;All files (*)"
_LISTS = "Class lists (*.txt *.csv *.tsv *.json);;All files (*)"
_SHAPES = "Shapes (*.json *.geojson *.roi *.zip);;All files (*)"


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
        self._done = action(
            self,
            "This image is done",
            "Approve its mask as it is shown. No later training changes it, and it goes into training sets.",
            self._set_done,
        )
        self._done.setCheckable(True)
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
            "Import shapes…",
            "Take labels from labelme, COCO, GeoJSON or ImageJ ROI files.",
            self._ask_shapes,
        )
        self._layer = action(
            self,
            "Import a layer…",
            "Take this image's labels from a Labels or Shapes layer.",
            self._ask_layer,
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
            enable(self._done, None if project.legend.names else unlabelled)
            self._done.setChecked(name in project.done)
            layers = label_layers.candidates(self._controller)
            enable(self._layer, None if layers else "You have no Labels or Shapes layer of your own.")

    def _accept_prediction(self) -> None:
        name, plane = self._controller.image or "", self._controller.plane
        project = self._controller.project
        what = f"This plane of {name}" if project and project.state.images[name].planes > 1 else name
        self._controller.change(
            "Accepting",
            lambda project, progress: project.accept_prediction(name, plane, progress),
            lambda _: self._controller.noted.emit(
                f"{what} is labelled, complete and done. The brush can correct it."
            ),
        )

    def _set_done(self) -> None:
        controller, name = self._controller, self._controller.image or ""
        if controller.project and name in controller.project.done:
            controller.edit(lambda project: project.unmark_done([name]))
            return
        controller.change(
            "Approving",
            lambda project, progress: project.mark_done([name], progress=progress),
            lambda _: controller.noted.emit(
                f"{name} is done. Its mask is now its labels, which the brush can correct."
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
        if folder := dialogs.folder(self._parent, "Choose a folder of masks"):
            self._ask_class_list(folder)

    def _ask_class_list(self, masks: Any) -> None:
        question = "A text file with one name a line can name the masks' values 1, 2, 3 and so on."
        answer = dialogs.choice(self._parent, question, [NO_LIST, WITH_LIST])
        if answer == NO_LIST:
            self._import_masks(masks)
        elif answer and (classes := dialogs.file(self._parent, "Choose the list of class names", _LISTS)):
            self._import_masks(masks, classes=classes)

    def _ask_shapes(self) -> None:
        if files := dialogs.files(self._parent, "Choose files of shapes", _SHAPES):
            self._ask_zero("What lies outside the shapes?", [ZERO_UNLABELLED, ZERO_CLASS], files)

    def _ask_layer(self) -> None:
        controller, name = self._controller, self._controller.image or ""
        layers = {layer.name: layer for layer in label_layers.candidates(controller)}
        chosen: str | None = next(iter(layers))
        if len(layers) > 1:
            chosen = dialogs.item(self._parent, f"The layer with labels for {name}:", list(layers))
        if chosen is None or controller.project is None:
            return
        layer = layers[chosen]
        if isinstance(layer, Labels):
            self._ask_class_list({name: label_layers.frozen_mask(layer)})
            return
        if not any(names := label_layers.class_names(layer) or []):
            known = [each.name for each in controller.project.classes] or [layer.name]
            if not (one := dialogs.item(self._parent, "The class of these shapes:", known, True)):
                return
            names = [one] * layer.nshapes
        try:
            self._import_masks({name: label_layers.outlines(controller, layer, names)})
        except RtmError as error:
            controller.report(error)

    def _ask_zero(self, question: str, choices: list[str], masks: Any, **answers: Any) -> None:
        answer = dialogs.choice(self._parent, question, choices)
        if answer == ZERO_UNLABELLED:
            self._import_masks(masks, **answers, zero_is="unlabelled")
        elif answer and (name := dialogs.text(self._parent, "Name of that class:", "background")):
            self._import_masks(masks, **answers, zero_is=name)

    def _import_masks(self, masks: Any, **answers: Any) -> None:
        """An import that fails changes nothing, so it is simply tried again with each answer."""
        from rtm_core.annotations import AmbiguousMasks, AmbiguousZero
        from rtm_core.project import WouldOverwrite

        def ask_zero(error: AmbiguousZero) -> None:
            question = "These masks have only one value besides 0. What does 0 mean?"
            self._ask_zero(question, [ZERO_CLASS, ZERO_UNLABELLED], masks, **answers)

        def ask_reading(error: AmbiguousMasks) -> None:
            values = {meaning: value for value, meaning in error.answers.items()}
            if answer := dialogs.choice(self._parent, f"{error.question} Which is right?", list(values)):
                self._import_masks(masks, **answers, **{error.setting: values[answer]})

        def ask_overwrite(error: WouldOverwrite) -> None:
            if dialogs.choice(self._parent, f"{error} Undo can bring them back.", [REPLACE]):
                self._import_masks(masks, **answers, overwrite=True)

        def work(project: Project, progress: Progress) -> Imported:
            return project.import_masks(masks, progress=progress, **answers)

        questions = {AmbiguousZero: ask_zero, AmbiguousMasks: ask_reading, WouldOverwrite: ask_overwrite}
        self._controller.change("Importing masks", work, partial(self._note, "labels"), questions)  # type: ignore[arg-type]

    def _note(self, what: str, imported: Imported) -> None:
        done = f"Imported {what} for {plural(len(imported.images), 'image')}. Train to use them."
        rows = [(each.value, each.name, each.percent) for each in imported.classes]
        if len(rows) > _CLASSES_IN_A_NOTE:
            dialogs.table(self._parent, "Imported classes", ("Value", "Class", "Pixels"), rows)
        elif rows:
            listed = (f"{value and f'{value} = '}{name} ({share})" for value, name, share in rows)
            done += f" Classes: {', '.join(listed)}."
        self._controller.noted.emit(" ".join([done, *imported.notes]))
