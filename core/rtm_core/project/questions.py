"""A run of questions and answers."""

from typing import NamedTuple

import numpy as np

from rtm_core.progress import Progress, silent
from rtm_core.project.insight.places import Place
from rtm_core.project.insight.suggest import Question, next_question
from rtm_core.project.project import Project
from rtm_core.project.storage.legend import Class
from rtm_core.project.storage.sparse_mask import SparseMask

RECENT = 20


class _Reply(NamedTuple):
    question: Question
    class_id: int | None = None
    """None if it was skipped."""
    made_class: bool = False
    before: SparseMask | None = None
    """The labels of its image before the answer."""


class Questions:
    """Asks for the classes of the patches that would teach a project's model most.

    Answers are ordinary labels. Call `Project.train` as often as you like: the guesses and the choice of
    questions come from the project's present model.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self._replies: list[_Reply] = []

    @property
    def seen(self) -> list[Place]:
        """The places of the questions that were answered or skipped."""
        return [reply.question.place for reply in self._standing()]

    @property
    def recent(self) -> tuple[int, int]:
        """How many of the model's guesses were right, and of how many: the last 20 that were answered."""
        answered = [reply for reply in self._standing() if reply.class_id][-RECENT:]
        return sum(reply.class_id == reply.question.guess for reply in answered), len(answered)

    def next(self, progress: Progress = silent) -> Question:
        """The best question that is not like one seen before."""
        return next_question(self.project.snapshot(), self.seen, progress)

    def answer(self, question: Question, name: str) -> Class:
        """Label the patch with the class of this name, which is made if need be. Returns the class."""
        project, (image, plane, *_) = self.project, question.place
        self._standing()
        with project.one_step("Answer"):
            made, before = not project.legend.has_name(name), project.state.labels.get(image)
            chosen = project.add_class(name)
            unlabelled = project.labels(image, plane, question.window) == 0
            project.label_patch(image, question.window, question.mask & unlabelled, chosen.id, plane)
        self._replies.append(_Reply(question, chosen.id, made, before))
        return chosen

    def skip(self, question: Question) -> None:
        """Leave the patch unlabelled, and ask about something else."""
        self._standing().append(_Reply(question))

    def back(self) -> Question | None:
        """Take back the last answer or skip, with any class that it made. Returns its question, if any."""
        if not self._standing():
            return None
        project, (question, class_id, made_class, _) = self.project, self._replies[-1]
        image, plane, *_ = question.place
        if class_id and image in project.images:
            with project.one_step("Take back an answer"):
                # A patch that is no longer all of one class has been painted since.
                if len(np.unique(project.labels(image, plane, question.window)[question.mask])) == 1:
                    project.label_patch(image, question.window, question.mask, 0, plane)
                if made_class and self._is_unused(class_id):
                    project.delete_class(class_id)
        return self._replies.pop().question

    def _standing(self) -> list[_Reply]:
        """The replies, without the latest answers if `Project.undo` has taken them back."""
        replies, labels = self._replies, self.project.state.labels
        for index in reversed(range(len(replies))):
            if replies[index].class_id:
                if labels.get(replies[index].question.place.image) != replies[index].before:
                    break
                del replies[index]
        return replies

    def _is_unused(self, class_id: int) -> bool:
        project = self.project
        discovered = project.model.discovery.topics if project.model and project.model.discovery else []
        used = project.state.painted() | {project.legend.names.get(topic) for topic in discovered}
        return class_id in {one.id for one in project.classes} - used
