"""The topic list: see each topic, name it, and correct it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtCore import QEvent, QItemSelectionModel, QModelIndex, QObject, Qt
from qtpy.QtGui import QHideEvent, QKeyEvent, QMouseEvent
from qtpy.QtWidgets import QVBoxLayout

from rtm_core.project.insight import TopicExample, patch_close_up, patch_thumbnail, topic_examples
from rtm_napari.controller.controller import Controller
from rtm_napari.panels.examples import highlight, patch_pictures, visit
from rtm_napari.panels.steps.example_card import SIDE, ExampleCard
from rtm_napari.panels.steps.topic_table import EXAMPLES, Column, Row, TopicTable
from rtm_napari.panels.watching import Panel
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.controls import action, button, enable, list_classes, menu_button, row
from rtm_napari.widgets.drawing import percent
from rtm_napari.widgets.text import plural

if TYPE_CHECKING:
    from rtm_core import Project

SELECT_ONE = "Select one topic in the list first."
SELECT_TWO = "Select two or more topics with Ctrl or Shift first."
PAINTED = "These topics come from strokes alone. Discover topics first, or edit the classes."
SELECT_SOME = "Select a topic in the list first."


class TopicsPanel(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.table = TopicTable(patch_pictures(controller, patch_close_up, self))
        self.card = ExampleCard(
            controller, patch_pictures(controller, partial(patch_thumbnail, side=SIDE), self)
        )
        self._examples: dict[int, list[TopicExample]] = {}
        self._examples_of: object = None
        self.table.message = "Topics will be listed here, each with a box for its name."
        self.merge = button("Merge", "Join the selected topics into one.", self._merge)
        self.split = button("Split", "Cut a topic that mixes two things into two topics.", self._split)
        self.move_to, self.classes = menu_button("Move to", "Put the selected topics in a class, or in none.")
        self.recolor = button("Colour", "Choose another colour for the selected topic.", self._recolor)
        self.ignore = button(
            "Ignore", "Leave the selected topics out of the masks, or bring them back.", self._ignore
        )
        self.rest = button(
            "Everything else is background",
            "Put all the topics that have no name in a class that is 0 in exports and is not tinted.",
            lambda: controller.edit(lambda project: project.name_rest_background()),
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addWidget(self.table, 1)
        layout.addWidget(self.rest)
        layout.addLayout(row(self.merge, self.split, self.move_to, self.recolor, self.ignore))
        self.classes.aboutToShow.connect(self._list_classes)
        self.table.topics.named.connect(self._name)
        self.table.selectionModel().selectionChanged.connect(self._on_selection)
        self.table.clicked.connect(self._on_click)
        self.table.doubleClicked.connect(self._on_double_click)
        self.table.installEventFilter(self)
        self.table.viewport().installEventFilter(self)
        self.surveys.dropped.connect(self._forget_examples)
        controller.selection_changed.connect(self._follow_selection)

    def refresh(self) -> None:
        project = self.controller.project
        self._find_examples(project)
        self.table.class_names = [item.name for item in project.classes] if project else []
        self.table.topics.show_rows(self._rows(project) if project else [])
        self.table.viewport().update()
        self._follow_selection()
        self._enable_buttons()

    def hideEvent(self, event: QHideEvent | None) -> None:
        super().hideEvent(event)
        self.card.hide()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            return self._on_key(event.key())
        if isinstance(event, QMouseEvent) and event.type() == QEvent.Type.MouseButtonRelease:
            position = event.position().toPoint()
            index = self.table.indexAt(position)
            plain = event.modifiers() == Qt.KeyboardModifier.NoModifier
            if plain and index.isValid() and (patch := self.table.example_at(index, position.x())):
                visit(self.controller, patch)
        return False

    def _find_examples(self, project: Project | None) -> None:
        """The old ones stay on show meanwhile, since a retrain keeps them."""
        record = project.state.model if project else None
        if (wanted := project and (record, project.images)) != self._examples_of:
            self._examples_of = wanted
            if record:
                self.controller.run(
                    "examples", lambda snapshot, _: topic_examples(snapshot), self._keep_examples
                )

    def _keep_examples(self, examples: dict[int, list[TopicExample]]) -> None:
        self._examples = examples
        self.refresh_soon()

    def _forget_examples(self) -> None:
        self.controller.cancel("examples")
        self._examples, self._examples_of = {}, None

    def _rows(self, project: Project) -> list[Row]:
        names = {item.id: item.name for item in project.classes}
        rows, struck = [], project.legend.struck
        for topic in project.topics:
            own = [one.patch for one in self._examples.get(topic.id, ()) if one.id not in struck]
            name = names.get(topic.class_id or 0, "")
            rows.append(Row(topic.id, topic.color, name, topic.ignored, examples=own[:EXAMPLES]))
        if not (survey := self.surveys.survey):
            return rows
        about, roughly = "~" if survey.pending else "", "" if survey.exact else "~"
        shares = dict(zip(survey.topics, survey.shares, strict=True))
        counts = dict(zip(survey.topics, survey.image_counts, strict=True))
        return [
            one._replace(
                share=roughly + percent(shares[one.topic]),
                images=about + plural(counts[one.topic], "image"),
                examples=one.examples
                or [example.region.patch for example in survey.varied(one.topic, EXAMPLES)],
            )
            for one in rows
        ]

    def _enable_buttons(self) -> None:
        selected = self.table.selected
        project = self.controller.project
        painted = PAINTED if project and project.model and project.model.discovery is None else None
        self.rest.setVisible(bool(project and project.legend.names and project.legend.unnamed))
        enable(self.merge, painted or (None if len(selected) > 1 else SELECT_TWO))
        enable(self.split, painted or (None if len(selected) == 1 else SELECT_ONE))
        enable(self.recolor, None if len(selected) == 1 else SELECT_ONE)
        for control in (self.move_to, self.ignore):
            enable(control, None if selected else SELECT_SOME)
        self.ignore.setText("Use" if selected and all(one.ignored for one in selected) else "Ignore")

    def _on_selection(self) -> None:
        selected = [one.topic for one in self.table.selected]
        if not selected:
            self.controller.select_topic(None)
        elif self.controller.selected_topic not in selected:
            highlight(self.controller, selected[0])
        self._enable_buttons()

    def _follow_selection(self) -> None:
        topic = self.controller.selected_topic
        self.card.show_examples(topic or 0, self._examples.get(topic or 0, ()) if self.isVisible() else ())
        listed = [one.topic for one in self.table.topics.rows]
        if topic is None:
            self.table.clearSelection()
        elif topic in listed and topic not in [one.topic for one in self.table.selected]:
            flags = QItemSelectionModel.SelectionFlag
            index = self.table.topics.index(listed.index(topic), Column.NAME)
            self.table.selectionModel().setCurrentIndex(index, flags.ClearAndSelect | flags.Rows)

    def _on_click(self, index: QModelIndex) -> None:
        if index.column() == Column.NAME and len(self.table.selected) == 1:
            self.table.edit(index)

    def _on_double_click(self, index: QModelIndex) -> None:
        if index.column() == Column.TOPIC:
            self._recolor()

    def _on_key(self, key: int) -> bool:
        """Enter starts typing the current topic's name, and Escape ends the highlight."""
        if self.table.state() == TopicTable.State.EditingState:
            return False
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.table.selected:
            self.table.type_name(self.table.currentIndex().row())
            return True
        if key == Qt.Key.Key_Escape:
            self.table.clearSelection()
            return True
        return False

    def _name(self, topic: int, name: str) -> None:
        self.controller.edit(lambda project: project.name_topics({topic: name}))
        # The next topic's box opens before the event loop turns, and must offer this name.
        self.refresh()

    def _list_classes(self) -> None:
        classes = self.controller.project.classes if self.controller.project else ()
        list_classes(self.classes, classes, "Put the topics in this class.", self._move)
        action(self.classes, "No class", "Take the names off the topics.", partial(self._move, ""))

    def _move(self, name: str) -> None:
        names = {one.topic: name for one in self.table.selected}
        self.controller.edit(lambda project: project.name_topics(names))

    def _merge(self) -> None:
        topics = [one.topic for one in self.table.selected]
        self.controller.learn(
            "Merging topics", lambda snapshot, progress: snapshot.merge_topics(topics, progress)
        )

    def _split(self) -> None:
        topic = self.table.selected[0].topic
        self.controller.learn(
            "Splitting a topic", lambda snapshot, progress: snapshot.split_topic(topic, progress)
        )

    def _ignore(self) -> None:
        selected = self.table.selected
        topics, ignored = [one.topic for one in selected], not all(one.ignored for one in selected)
        self.controller.edit(lambda project: project.ignore_topic(topics, ignored))

    def _recolor(self) -> None:
        if len(self.table.selected) != 1:
            return
        one = self.table.selected[0]
        if color := dialogs.color(self, one.color):
            self.controller.edit(lambda project: project.recolor_topic(one.topic, color))
