"""The top line of the main dock: the Project menu, where the work is kept, and Undo and Redo."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMenu, QWidget
from superqt import QElidingLabel

from rtm_napari.controller.controller import Controller
from rtm_napari.controller.opener import Opener
from rtm_napari.controller.recent import recent
from rtm_napari.layers.undo import Undo
from rtm_napari.panels import guide
from rtm_napari.panels.keys import KEYS
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import action, button, enable, explain, menu_button, row


class ProjectBar(QWidget):
    def __init__(self, controller: Controller, opener: Opener) -> None:
        super().__init__()
        self._controller, self._opener = controller, opener
        self.menu_button, self.menu = menu_button("Project", "Open, save or go back to a project.")
        self.name = QElidingLabel()
        self.name.setTextFormat(Qt.TextFormat.PlainText)
        self.save = button("Save as…", "Give this work a folder of its own.", opener.save_as)
        self.undo = button("Undo", "Take back the last change.", Undo.of(controller).undo)
        self.redo = button("Redo", "Make the change again.", Undo.of(controller).redo)
        for control in (self.undo, self.redo):
            control.setFocusPolicy(
                Qt.FocusPolicy.TabFocus
            )  # Or Space, meant for something else, would press it.
        self.setLayout(row(self.menu_button, self.name, self.save, self.undo, self.redo, stretch=self.name))
        self._fill_menu()
        controller.labels_changed.connect(self._refresh)
        controller.project_changed.connect(self._list_earlier)
        self._refresh()
        self._list_earlier()

    def _fill_menu(self) -> None:
        menu, opener = self.menu, self._opener
        action(
            menu, "Open a folder of images…", "Start on another collection.", partial(self._open, "images")
        )
        action(
            menu, "Open a project…", "Choose a folder with a project.json.", partial(self._open, "a project")
        )
        self.earlier = QMenu("Go on with", menu)
        self.earlier.setToolTipsVisible(True)
        menu.addMenu(self.earlier)
        action(menu, "Sample: tissue", "Tiles of stained tissue.", partial(opener.open_sample, "tissue"))
        action(menu, "Sample: scenes", "Generated landscapes.", partial(opener.open_sample, "scenes"))
        menu.addSeparator()
        self._needing_project = [
            action(menu, "Save as…", "Go on in another folder. Projects save themselves.", opener.save_as),
            action(
                menu, "Start over", "A new project of the same images. This one is kept.", self._start_over
            ),
            action(
                menu, "Use a saved model…", "Take the topics and names of another project.", self._use_model
            ),
        ]
        menu.addSeparator()
        action(menu, "Keys", "List the plugin's keyboard shortcuts.", self._list_keys)

    def _refresh(self) -> None:
        project = self._controller.project
        scratch = project is not None and project.is_scratch
        self.name.setText("" if project is None else "Autosaved" if scratch else project.folder.name)
        explain(
            self.name,
            f"Every change is saved at once in {project.folder}" if project else "No project is open.",
        )
        self.save.setVisible(scratch)
        for control, verb, text in (
            (self.undo, "Undo", project and project.undo_text),
            (self.redo, "Redo", project and project.redo_text),
        ):
            explain(control, f"{verb}: {text}" if text else "")
            enable(control, None if text else f"There is nothing to {verb.lower()}.")
        for entry in self._needing_project:
            enable(entry, guide.why_no_images(project))

    def _list_earlier(self) -> None:
        self._opener.list_earlier(self._show_earlier)

    def _show_earlier(self, captions: dict[Path, str]) -> None:
        project = self._controller.project
        self.earlier.clear()
        for folder, text in captions.items():
            if project is None or folder != project.folder:
                action(self.earlier, text, str(folder), partial(self._opener.open, folder))
        self.earlier.setEnabled(not self.earlier.isEmpty())
        if project is None and captions:
            self._opener.found_earlier.emit(*next(iter(captions.items())))

    def _open(self, what: str) -> None:
        if folder := dialogs.folder(self, f"Choose a folder with {what}"):
            self._opener.open(folder)

    def _start_over(self) -> None:
        if project := self._controller.project:
            origin = recent().get(project.folder, "")
            paths = [Path(origin)] if origin else [project.path(name) for name in project.images]
            self._opener.start_afresh(paths, origin)

    def _use_model(self) -> None:
        if file := dialogs.file(self, "Choose a saved model or a project.json", "All files (*)"):
            self._controller.change("Reading the model", lambda project, _: project.use_model(file))

    def _list_keys(self) -> None:
        self._controller.noted.emit(", ".join(f"{key}: {command}" for command, key in KEYS.items()) + ".")
