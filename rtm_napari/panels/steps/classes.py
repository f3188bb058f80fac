"""The classes to paint with, and the menu that edits them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qtpy.QtCore import QPoint, Qt, Signal
from qtpy.QtWidgets import QListView, QListWidget, QListWidgetItem, QMenu

from rtm_napari.controller.controller import Controller
from rtm_napari.panels.keys import KEYS
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import action, enable, explain, swatch
from rtm_napari.widgets.text import tooltip

if TYPE_CHECKING:
    from rtm_core.project import Class

_MOST_ROWS = 3


class ClassList(QListWidget):
    picked = Signal()
    """The user chose a class, and so means to paint with it."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._classes: tuple[Class, ...] = ()
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setObjectName("rtm_classes")
        keys = f"Keys: {KEYS['previous class']} and {KEYS['next class']}"
        explain(self, f"Click a class to paint with it. Right-click to edit it. {keys}")
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._pop_up)
        self.itemClicked.connect(lambda item: self._pick(self.row(item)))
        self.itemDoubleClicked.connect(lambda _: self._rename())
        self.menu = QMenu(self)
        action(self.menu, "Rename…", "Give the chosen class another name.", self._rename)
        action(self.menu, "Change colour…", "Give the chosen class another colour.", self._recolor)
        self._merging = action(
            self.menu, "Merge into…", "Give its topics and labels to another class.", self._merge
        )
        action(
            self.menu,
            "Delete",
            "Erase its labels and unname its topics. Undo brings them back.",
            self._delete,
        )
        controller.legend_changed.connect(self._refresh)
        controller.selection_changed.connect(self._follow_selection)

    def add_class(self) -> None:
        if name := dialogs.text(self, "Name of the new class:"):
            made = self._controller.edit(lambda project: project.add_class(name))
            if made:
                self._pick(self._classes.index(made))

    def step(self, by: int) -> None:
        if self._classes:
            self._pick((self.currentRow() + by) % len(self._classes))

    def updateGeometries(self) -> None:
        """Take the height that the classes need, up to a few rows, and leave the rest to the topics."""
        super().updateGeometries()
        if self.count():
            rows = {self.visualItemRect(self.item(index)).top() for index in range(self.count())}
            self.setFixedHeight(
                min(len(rows), _MOST_ROWS) * self.sizeHintForRow(0) + 2 * self.frameWidth() + 2
            )

    def _pick(self, index: int) -> None:
        self._controller.select_topic(None)
        self._controller.select_class(self._classes[index].id)
        self.picked.emit()

    def _refresh(self) -> None:
        project = self._controller.project
        classes = project.classes if project else ()
        if classes != self._classes:
            self._classes = classes
            self.clear()
            for one in classes:
                item = QListWidgetItem(swatch(one.color), one.name, self)
                item.setToolTip(
                    tooltip(f"{one.name} has the value {one.id} in the masks. Right-click to edit it.")
                )
        enable(self._merging, None if len(classes) > 1 else "There is no other class.")
        self._follow_selection()

    def _follow_selection(self) -> None:
        ids = [one.id for one in self._classes]
        if self._controller.selected_class in ids:
            self.setCurrentRow(ids.index(self._controller.selected_class))

    def _pop_up(self, at: QPoint) -> None:
        if item := self.itemAt(at):
            self._controller.select_class(self._classes[self.row(item)].id)
            self.menu.popup(self.mapToGlobal(at))

    @property
    def _chosen(self) -> Class:
        return self._classes[self.currentRow()]

    def _rename(self) -> None:
        chosen = self._chosen
        if (name := dialogs.text(self, f"New name for {chosen.name}:", chosen.name)) is not None:
            self._controller.edit(lambda project: project.rename_class(chosen.id, name))

    def _recolor(self) -> None:
        chosen = self._chosen
        if color := dialogs.color(self, chosen.color):
            self._controller.edit(lambda project: project.recolor_class(chosen.id, color))

    def _merge(self) -> None:
        chosen = self._chosen
        others = {one.name: one.id for one in self._classes if one != chosen}
        if name := dialogs.item(self, f"Merge {chosen.name} into:", list(others)):
            self._controller.change(
                "Merging classes", lambda project, _: project.merge_classes(chosen.id, others[name])
            )

    def _delete(self) -> None:
        chosen = self._chosen
        self._controller.change(
            "Deleting the class",
            lambda project, _: project.delete_class(chosen.id),
            lambda _: self._controller.noted.emit(
                f"Deleted {chosen.name} and its labels. Undo brings them back."
            ),
        )
