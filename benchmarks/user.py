"""A simulated user, who sees the training masks and what the window would show, and nothing else."""

from collections.abc import Iterator
from itertools import cycle
from unittest.mock import patch

import cv2
import numpy as np

from rtm_core import Project, Questions
from rtm_core.arrays import Array
from rtm_core.model.questions import Candidates
from rtm_core.project.insight import Question
from sets import DataSet

STROKE_LENGTH = 0.2
"""As a share of the image's longer side. Strokes are three pixels wide and stay within their class."""
ANSWERS_PER_ACTION = 3
CLEAR_SHARE = 0.6
"""A question is answered if one class covers this much of its patch, and skipped otherwise."""


class User:
    def __init__(self, data: DataSet, project: Project, seed: int) -> None:
        self.data, self.project = data, project
        self.random = np.random.default_rng(seed)
        self.order = self.random.permutation(project.images).tolist()
        self.questions = Questions(project)

    def names(self) -> Iterator[None]:
        """Discover, and name the topics from the largest down. Yields after each action, as do the others."""
        self.project.discover()
        for topic, examples in sorted(self.project.examples().items()):
            counts = np.zeros(256, np.int64)
            for example in examples:
                tile, (window, mask) = example.patch.tile, example.patch.pixels(self.project.snapshot())
                counts += np.bincount(self.data.mask(tile.image)[window.slices][mask], minlength=256)
            if counts[1:].any():
                self.project.name_topics({topic: self.data.classes[counts[1:].argmax()]})
            yield

    def strokes(self) -> Iterator[None]:
        """One stroke in the largest wrong area of each image in turn."""
        for name in cycle(self.order):
            truth = self.data.mask(name)
            if areas := largest_areas(np.where(truth == self.shown(name), 0, truth), 1):
                value = int(truth[areas[0]][0])
                self.paint(name, stroke(areas[0], self.random) & (truth == value), value)
                self.train()
            yield

    def answers(self) -> Iterator[None]:
        while True:
            for _ in range(ANSWERS_PER_ACTION):
                self.answer(self.questions.next())
            yield

    def random_answers(self) -> Iterator[None]:
        """As `answers`, with the same patches, but around regions drawn by area."""
        answers = self.answers()
        while True:
            with patch.object(Candidates, "worth", lambda _, covered, __: self.random.random(len(covered))):
                next(answers)
            yield

    def answer(self, question: Question) -> None:
        truth = self.data.mask(question.place.image)[question.window.slices][question.mask]
        counts = np.bincount(truth, minlength=2)[1:]
        if counts.max() >= CLEAR_SHARE * len(truth):
            self.questions.answer(question, self.data.classes[counts.argmax()])
            self.train()
        else:
            self.questions.skip(question)

    def paint(self, name: str, where: Array, value: int) -> None:
        id = self.project.add_class(self.data.classes[value - 1]).id
        self.project.set_labels(name, where * np.uint8(id), where=where)

    def train(self) -> None:
        if self.project.model or len(self.project.classes) > 1:
            self.project.train()

    def values(self) -> Array:
        """The mask value of each class id."""
        values = np.zeros(256, np.uint8)
        for one in self.project.classes:
            values[one.id] = 1 + self.data.classes.index(one.name)
        return values

    def shown(self, name: str) -> Array:
        """Until there is a model, the one class painted so far stands for the whole prediction."""
        return self.values()[self.project.class_map(name)] if self.project.model else self.values().max()


def largest_areas(wrong: Array, count: int) -> list[Array]:
    """The largest connected areas of one non-zero value each."""
    found = []
    for value in np.flatnonzero(np.bincount(wrong.ravel())[1:]) + 1:
        _, parts, statistics, _ = cv2.connectedComponentsWithStats((wrong == value).view(np.uint8))
        sizes = statistics[1:, cv2.CC_STAT_AREA]
        found += [(sizes[part], parts == 1 + part) for part in np.argsort(-sizes)[:count]]
    return [area for _, area in sorted(found, key=lambda pair: -pair[0])[:count]]


def depth(area: Array) -> Array:
    return cv2.distanceTransform(np.pad(area, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]


def stroke(area: Array, random: np.random.Generator) -> Array:
    """A line at a random angle through a random point in the inner half of an area."""
    inside = depth(area)
    middle = random.choice(np.argwhere(inside >= inside.max() / 2))
    angle = random.uniform(0, np.pi)
    half = STROKE_LENGTH * max(area.shape) / 2 * np.array([np.sin(angle), np.cos(angle)])
    return line(area.shape, middle - half, middle + half, 3)


def line(shape: tuple[int, ...], start: Array, end: Array, width: int) -> Array:
    """Between two points given as (row, column)."""
    ends = np.rint([start[::-1], end[::-1]]).astype(int).tolist()
    return cv2.line(np.zeros(shape, np.uint8), *ends, 1, thickness=width - 1) > 0


def long_axis(points: Array) -> tuple[Array, Array]:
    """The ends of the straight line that best runs through points (N, 2)."""
    centre = points.mean(0)
    direction = np.linalg.svd(points - centre, full_matrices=False)[2][0]
    along = (points - centre) @ direction
    return centre + along.min() * direction, centre + along.max() * direction
