"""The page of questions: one outlined patch at a time, answered with one key."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from qtpy.QtCore import QEvent, QRect, Qt, Signal
from qtpy.QtGui import QKeyEvent, QPainter, QPaintEvent, QPixmap
from qtpy.QtWidgets import (
    QCompleter,
    QLineEdit,
    QListView,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from rtm_core import RtmError
from rtm_core.arrays import Array
from rtm_core.progress import Progress
from rtm_napari.controller.controller import LEARN, Controller
from rtm_napari.panels import guide
from rtm_napari.widgets.controls import button, enable, explain, row, swatch
from rtm_napari.widgets.drawing import as_image, draw_message
from rtm_napari.widgets.text import plain_label

if TYPE_CHECKING:
    from rtm_core import Questions
    from rtm_core.project import Class, Snapshot
    from rtm_core.project.insight import Place, Question

CHANNEL = "question"
CLASS_KEYS = "1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ"
"""In the order of the classes. Further ones are clicked or typed."""
_COMMANDS = (
    Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.MetaModifier
)
_SIDE = 480
_KEPT_PICTURES = 100
"""Back takes back any number of answers, and shows this many of their questions again."""
_LOOKING = "Looking for a question…"


class Asked(NamedTuple):
    question: Question
    picture: Array


class QuestionPage(QWidget):
    """The next question is chosen while the user looks at this one, and the model retrains meanwhile."""

    left = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.questions: Questions | None = None
        self.asked: Asked | None = None
        self._ahead: Asked | RtmError | None = None
        self._earlier: dict[Question, Asked] = {}
        self._classes: tuple[Class, ...] = ()
        self._images: tuple[str, ...] = ()
        self._tried: object = None
        self._behind = False
        """Whether there are answers that no retrain has begun on."""
        self.picture = _Picture()
        self.guess, self.score = plain_label(wrap=False), plain_label()
        self.guess.setObjectName("rtm_heading")
        self.choices = QListWidget()
        self.name = QLineEdit()
        self.agree = self._button("Agree  ⏎", "The guess is right. Key: Enter", self._agree)
        self.skip = self._button("Skip  Space", "It is mixed, or you cannot tell. Key: Space", self._skip)
        self.back = self._button("Back  ⌫", "Take back the last answer. Key: Backspace", self._back)
        self.locate = self._button("Show", "Open the patch's image, and ring it.", self._locate)
        self.done = self._button("Done  Esc", "Back to the steps. Your answers are saved.", self.left.emit)
        self._lay_out()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.choices.itemClicked.connect(
            lambda item: self._answer(self._classes[self.choices.row(item)].name)
        )
        self.name.returnPressed.connect(self._answer_typed, Qt.ConnectionType.QueuedConnection)
        controller.labels_changed.connect(self._refresh)
        controller.model_changed.connect(self._look_ahead)
        controller.busy_changed.connect(self._keep_up, Qt.ConnectionType.QueuedConnection)
        controller.project_changed.connect(self._forget)

    def begin(self) -> None:
        """Call when the page is shown."""
        from rtm_core import Questions

        if (project := self._controller.project) is not None:
            self.questions = self.questions or Questions(project)
            self._images = project.images
            self._controller.select_topic(None)
            self.asked = self._ahead = None
            self._advance()
            self.setFocus()

    def enterEvent(self, event: QEvent | None) -> None:
        """The keys come back after a click on the canvas."""
        if not self.name.hasFocus():
            self.setFocus()

    def event(self, event: QEvent | None) -> bool:
        """Plain keys are for the answers, and not for napari's shortcuts or the next control."""
        if isinstance(event, QKeyEvent) and not event.modifiers() & _COMMANDS:
            if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
                self._on_key(event)
            event.accept()
            return True
        return super().event(event)

    def _on_key(self, event: QKeyEvent) -> None:
        if self.focusWidget() is self.name:
            if event.key() == Qt.Key.Key_Escape:
                self.name.clear()
                self.setFocus()
            return
        controls: dict[int, QPushButton] = {
            Qt.Key.Key_Return: self.agree,
            Qt.Key.Key_Enter: self.agree,
            Qt.Key.Key_Space: self.skip,
            Qt.Key.Key_Backspace: self.back,
            Qt.Key.Key_Escape: self.done,
        }
        names = {key: one.name for key, one in zip(CLASS_KEYS, self._classes, strict=False)}
        if event.key() in controls:
            controls[event.key()].click()
        elif event.key() == Qt.Key.Key_Tab:
            self.name.setFocus()
        elif name := names.get(event.text().upper()):
            self._answer(name)

    def _agree(self) -> None:
        if guessed := self._guessed():
            self._answer(guessed.name)

    def _answer_typed(self) -> None:
        if self.name.text().strip() and self.asked:
            typed = self.name.text().strip()
            alike = [one.name for one in self._classes if one.name.casefold() == typed.casefold()]
            self._answer(typed if typed in alike or not alike else alike[0])
            self.name.clear()
            self.setFocus()

    def _answer(self, name: str) -> None:
        asked, questions = self.asked, self.questions
        if asked and questions and self._controller.edit(lambda _: questions.answer(asked.question, name)):
            self._move_on(asked)

    def _skip(self) -> None:
        if self.asked and self.questions:
            self.questions.skip(self.asked.question)
            self._move_on(self.asked)

    def _move_on(self, asked: Asked) -> None:
        self._earlier = dict([*self._earlier.items(), (asked.question, asked)][-_KEPT_PICTURES:])
        self._advance()

    def _back(self) -> None:
        questions = self.questions
        taken_back = self._controller.edit(lambda _: questions.back()) if questions else None
        if taken_back:
            self._controller.stop_learning(only_retraining=True)
            self._ahead, self._tried = self._earlier.pop(taken_back, None), None
            self._advance()

    def _locate(self) -> None:
        if self.asked:
            image, plane, *position = self.asked.question.place
            self._controller.go_to(image, plane, (position[0], position[1]))

    def _advance(self) -> None:
        """Show the question that is ready, if there is one, and look for the next."""
        ahead, self._ahead = self._ahead, None
        self.asked = ahead if isinstance(ahead, Asked) else None
        message = str(ahead) if isinstance(ahead, RtmError) else _LOOKING
        self.picture.show_pixels(self.asked.picture if self.asked else None, message)
        self._refresh()
        if not isinstance(ahead, RtmError):
            self._look_ahead()
        self._behind = True
        self._keep_up()

    def _look_ahead(self) -> None:
        if self.questions and self.isVisible():
            seen = self.questions.seen + ([self.asked.question.place] if self.asked else [])
            self._controller.run(CHANNEL, partial(_choose, seen), self._receive, urgent=True)

    def _receive(self, ahead: Asked | RtmError) -> None:
        self._ahead = ahead
        if self.asked is None:
            self._advance()

    def _keep_up(self) -> None:
        """A retrain is left to finish, since quick answers would otherwise never be learned."""
        controller, project = self._controller, self._controller.project
        wanted = self.isVisible() or self._behind
        if not (project and wanted) or controller.workers.jobs(LEARN):
            return
        self._behind = False
        teaching = project.state.teaching()
        if teaching != self._tried and project.stale and not guide.why_no_training(project):
            self._tried = teaching  # A retrain that fails or is cancelled is not tried again.
            controller.retrain()

    def _forget(self) -> None:
        """Leave if the project or its images are other ones now."""
        project = self._controller.project
        if self.questions and self.questions.project is project and project.images == self._images:
            return
        self._controller.cancel(CHANNEL)
        self.questions, self.asked, self._ahead, self._earlier = None, None, None, {}
        self.left.emit()

    def _guessed(self) -> Class | None:
        return next(
            (one for one in self._classes if self.asked and one.id == self.asked.question.guess), None
        )

    def _refresh(self) -> None:
        project = self._controller.project
        if (classes := project.classes if project else ()) != self._classes:
            self._list(classes)
        guessed = self._guessed()
        self.guess.setText(
            f"Is the outlined patch {guessed.name}?" if guessed else "What is the outlined patch?"
        )
        self.choices.setCurrentRow(classes.index(guessed) if guessed else -1)
        waiting = None if self.asked else "There is no question yet."
        enable(self.agree, waiting or (None if guessed else "The model has no guess. Pick or type a class."))
        enable(self.skip, waiting)
        enable(self.locate, waiting)
        enable(
            self.back, None if self.questions and self.questions.seen else "Nothing has been answered yet."
        )
        right, answered = self.questions.recent if self.questions else (0, 0)
        self.score.setText(
            f"The guess was right in {right} of the last {answered}. These are the hardest places: "
            "stop when this no longer rises."
            if answered
            else "Press a class's key, or Enter to agree. The model learns as you answer."
        )

    def _list(self, classes: tuple[Class, ...]) -> None:
        self._classes = classes
        self.choices.clear()
        for index, one in enumerate(classes):
            QListWidgetItem(swatch(one.color), f"{CLASS_KEYS[index : index + 1]}  {one.name}", self.choices)
        completer = QCompleter([one.name for one in classes], self.name)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.name.setCompleter(completer)

    def _button(self, text: str, purpose: str, clicked: Callable[[], object]) -> QPushButton:
        made = button(text, purpose, clicked)
        made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        return made

    def _lay_out(self) -> None:
        self.choices.setObjectName("rtm_classes")
        self.choices.setFlow(QListView.Flow.LeftToRight)
        self.choices.setWrapping(True)
        self.choices.setResizeMode(QListView.ResizeMode.Adjust)
        self.choices.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.choices.setMinimumHeight(50)
        explain(self.choices, "Click the patch's class, or press the key beside it.")
        self.name.setPlaceholderText("Another class: press Tab, and type its name")
        explain(self.name, "Type the name of a new class, or of any other, and press Enter.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(row(self.guess, self.done, stretch=self.guess))
        layout.addWidget(self.picture, 4)
        layout.addWidget(self.choices, 1)
        layout.addWidget(self.name)
        layout.addLayout(row(self.agree, self.skip, self.back, self.locate, stretch=self.agree))
        layout.addWidget(self.score)


class _Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._pixmap: QPixmap | None = None
        self.message = ""
        self.setMinimumHeight(160)

    def show_pixels(self, pixels: Array | None, message: str) -> None:
        """The message stands in where there are no pixels."""
        self._pixmap = None if pixels is None else QPixmap.fromImage(as_image(pixels))
        self.message = message
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            if self._pixmap is None:
                draw_message(painter, self, self.message)
            else:
                side = min(self.width(), self.height())
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawPixmap(QRect((self.width() - side) // 2, 0, side, side), self._pixmap)


def _choose(seen: list[Place], snapshot: Snapshot, progress: Progress) -> Asked | RtmError:
    """That there is nothing left to ask is shown in the question's place, when its turn comes."""
    from rtm_core.project.insight import next_question, question_picture

    try:
        question = next_question(snapshot, seen, progress)
        return Asked(question, question_picture(snapshot, question, _SIDE))
    except RtmError as error:
        return error
