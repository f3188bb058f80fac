"""Random painting, undo, class edits, training, saving and reopening, against a plain reference."""

import itertools
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from rtm_core import Project

SHAPE = (40, 60)
PICK = st.integers(0, 59)
"""Stands for one of whatever there is to choose from."""


@dataclass
class Plain:
    """What a project should hold. The reference's history is a list of whole copies."""

    labels: dict[str, list[list[int]]]
    classes: dict[int, str] = field(default_factory=dict)
    model: object = None


def one(choices, pick):
    return list(choices)[pick % len(choices)]


class Machine(RuleBasedStateMachine):
    def __init__(self, start, folders):
        super().__init__()
        self.project, self.folders = Project.open(start), folders
        self.project.save_as(next(folders))
        self.now = Plain({name: np.zeros(SHAPE, int).tolist() for name in self.project.images})
        self.past, self.future = [], []
        for index, name in enumerate(("sky", "grass")):
            self.add_class(name)
            self.paint(image=index, value=index + 1, top=5, left=5, side=12)

    def step(self, **changes):
        later = Plain(**deepcopy(vars(self.now)) | changes)
        if later != self.now:
            self.past, self.now, self.future = [*self.past, self.now], later, []

    def without_class(self, id, heir):
        labels = {
            name: np.where(np.equal(old, id), heir, old).tolist() for name, old in self.now.labels.items()
        }
        self.step(labels=labels, classes={key: name for key, name in self.now.classes.items() if key != id})

    @rule(image=PICK, value=PICK, top=st.integers(0, 28), left=st.integers(0, 48), side=st.integers(1, 12))
    def paint(self, image, value, top, left, side):
        name, id = one(self.now.labels, image), one([0, *self.now.classes], value)
        self.project.set_labels(name, np.full((side, side), id), origin=(top, left))
        labels = np.array(self.now.labels[name])
        labels[top : top + side, left : left + side] = id
        self.step(labels=self.now.labels | {name: labels.tolist()})

    @rule(image=PICK)
    def unlabel(self, image):
        name = one(self.now.labels, image)
        self.project.clear_labels([name])
        self.step(labels=self.now.labels | {name: np.zeros(SHAPE, int).tolist()})

    @precondition(lambda self: len(self.now.labels) > 2)
    @rule(image=PICK)
    def remove_image(self, image):
        name = one(self.now.labels, image)
        self.project.remove_images([name])
        self.step(labels={key: labels for key, labels in self.now.labels.items() if key != name})

    @rule(name=st.sampled_from(["sky", "grass", "water"]))
    def add_class(self, name):
        self.step(classes=self.now.classes | {self.project.add_class(name).id: name})

    @precondition(lambda self: self.now.classes)
    @rule(pick=PICK)
    def rename_class(self, pick):
        id = one(self.now.classes, pick)
        self.project.rename_class(id, f"class {id}")
        self.step(classes=self.now.classes | {id: f"class {id}"})

    @precondition(lambda self: len(self.now.classes) > 1)
    @rule(pick=PICK, merge=st.booleans())
    def merge_or_delete_class(self, pick, merge):
        id, heir = one(self.now.classes, pick), one(self.now.classes, pick + 1)
        self.project.merge_classes(id, heir) if merge else self.project.delete_class(id)
        self.without_class(id, heir if merge else 0)

    @precondition(lambda self: len(set(np.unique(list(self.now.labels.values()))) - {0}) > 1)
    @rule(own_step=st.booleans())
    def train(self, own_step):
        self.project.apply(self.project.snapshot().train(), own_step)
        assert not self.project.stale
        if own_step:
            self.step(model=self.model())
        else:
            self.now.model = self.model()

    @rule(times=st.integers(1, 3))
    def undo(self, times):
        for _ in range(times):
            assert (self.project.undo() is not None) == bool(self.past)
            if self.past:
                self.future.append(self.now)
                self.now = self.past.pop()

    @rule()
    def redo(self):
        assert (self.project.redo() is not None) == bool(self.future)
        if self.future:
            self.past.append(self.now)
            self.now = self.future.pop()

    @rule(elsewhere=st.booleans())
    def reopen(self, elsewhere):
        if elsewhere:
            self.project.save_as(next(self.folders))
        self.project = Project.open(self.project.folder)

    def model(self, project=None):
        record = (project or self.project).state.model
        return record and record.model_dump_json()

    @invariant()
    def memory_and_disk_are_as_the_reference(self):
        for project in (self.project, Project.open(self.project.folder)):
            assert (project.images, project.missing) == (tuple(self.now.labels), ())
            assert {name: project.labels(name).tolist() for name in project.images} == self.now.labels
            assert {item.id: item.name for item in project.classes} == self.now.classes
            assert self.model(project) == self.now.model
            assert [topic.id for topic in project.topics] == list(
                project.model.topics if project.model else ()
            )
            assert (bool(project.undo_text), bool(project.redo_text)) == (bool(self.past), bool(self.future))


def test_a_project_behaves_like_the_reference(tmp_path, write_image):
    for index, name in enumerate("abc"):
        write_image(tmp_path / "images" / f"{name}.png", index, SHAPE)
    start = Project.create(tmp_path / "start", tmp_path / "images", features="classic").folder
    folders = (tmp_path.joinpath(*["deeper"] * (n % 2), f"project {n}") for n in itertools.count())
    run_state_machine_as_test(
        seed(0)(lambda: Machine(start, folders)),
        settings=settings(
            max_examples=30,
            stateful_step_count=25,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
