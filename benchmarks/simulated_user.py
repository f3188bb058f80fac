"""Test mIoU against the number of actions, for three simulated users who see only the training masks.

An action is naming one topic by the commonest true class in its eight most typical regions, or one straight
stroke in the largest wrong area of the image shown. The model is retrained after every stroke.

    paints      paints only, taking the images in a seeded random order
    names       discovers, names the topics from the largest down, then paints in that same order
    suggested   paints only, on the image that "Next to label" suggests

Each set in DATA has images/, masks/, classes.txt, train.txt and test.txt.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import cycle, product
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from rtm_core import Project
from rtm_core.arrays import Array
from rtm_core.features.extractor import Prepared
from rtm_core.images.finding import find_images
from rtm_core.numerics import spread_over
from rtm_core.parallel import map_in_order
from rtm_core.project.insight.places import Place
from rtm_core.project.insight.suggest import next_to_label
from rtm_core.project.insight.survey import survey
from rtm_core.project.pipeline.tiles import Tile
from sets import SETS, DataSet, confusion, scores

USERS = ("paints", "names", "suggested")
CHECKPOINTS = (5, 10, 20, 40, 80)
STROKE_LENGTH = 0.2
"""As a share of the image's longer side. Strokes are three pixels wide and stay within their class."""


@dataclass(frozen=True)
class Task:
    """One set, prepared once for all its runs."""

    data: DataSet
    template: Path
    """A project of the training images, with their regions and features cached."""
    tests: list[tuple[Tile, Prepared, Array]]
    """Each test tile, with the true classes of its core."""


def prepare(data: DataSet, folder: Path, options: argparse.Namespace) -> Task:
    train, test = data.names("train"), data.names("test")
    if options.validate:
        train, test = [name for index, name in enumerate(train) if index % 3], train[::3]
    train, test = (spread_over(names, options.images or len(names)) for names in (train, test))
    files = find_images([data.folder / "images"])
    project = Project.create(folder, [files[name] for name in train], features=options.features)
    project.prepare()
    project.discover()
    outside = project.snapshot().on_images([files[name] for name in test])
    tiles = outside.tiles()
    tests = [
        (tile, prepared, data.mask(tile.image)[tile.core.slices])
        for tile, prepared in zip(tiles, map_in_order(outside.segmenter.prepared, tiles), strict=True)
    ]
    project.undo()
    return Task(data, folder, tests)


class User:
    def __init__(self, task: Task, project: Project, seed: int) -> None:
        self.task, self.project = task, project
        self.random = np.random.default_rng(seed)
        self.order = self.random.permutation(project.images).tolist()
        self.values = np.zeros(256, np.uint8)
        """The mask value of each class id."""

    def actions(self, kind: str) -> Iterator[None]:
        """Yields after each action."""
        if kind == "names":
            yield from self.name_topics()
        for name in self.suggestions() if kind == "suggested" else cycle(self.order):
            self.paint(name)
            yield

    def name_topics(self) -> Iterator[None]:
        self.project.discover()
        snapshot = self.project.snapshot()
        found = survey(snapshot)
        for column in np.argsort(-found.shares):
            topic = found.topics[column]
            counts = np.zeros(256, np.int64)
            for region in (example.region for example in found.typical[topic][:8]):
                truth = self.task.data.mask(region.tile.image)[region.tile.padded.slices]
                counts += np.bincount(truth[region.mask(snapshot)], minlength=256)
            if counts[1:].any():
                value = 1 + int(counts[1:].argmax())
                self.class_id(value)
                self.project.name_topics({topic: self.task.data.classes[value - 1]})
            yield

    def suggestions(self) -> Iterator[str]:
        seen: list[Place] = []
        while True:
            seen.append(next_to_label(self.project.snapshot(), seen))
            yield seen[-1].image

    def class_id(self, value: int) -> int:
        found = self.project.add_class(self.task.data.classes[value - 1]).id
        self.values[found] = value
        return found

    def paint(self, name: str) -> None:
        """Until there is a model, the one class painted so far stands for the whole prediction."""
        truth = self.task.data.mask(name)
        shown = self.values[self.project.class_map(name)] if self.project.model else self.values.max()
        area = largest_area(np.where(truth == shown, 0, truth))
        if area is None:
            return
        value = int(truth[area][0])
        where = stroke(area, self.random) & (truth == value)
        self.project.set_labels(name, where * np.uint8(self.class_id(value)), where=where)
        if self.project.model or len(self.project.classes) > 1:
            self.project.train()

    def score(self) -> float:
        """mIoU in percent over the classes present, ignoring unlabelled pixels."""
        model, tests = self.project.model, self.task.tests
        values = self.values[self.project.legend.lookup()]
        guesses = (
            values[model.topic_map(own, model.infer(own.table))[tile.inner]] if model else self.values.max()
            for tile, own, _ in tests
        )
        return scores(confusion((truth for *_, truth in tests), guesses))[1]


def largest_area(wrong: Array) -> Array | None:
    """The largest connected area of one non-zero value."""
    best, largest = None, 0
    for value in np.flatnonzero(np.bincount(wrong.ravel())[1:]) + 1:
        _, parts, statistics, _ = cv2.connectedComponentsWithStats((wrong == value).view(np.uint8))
        sizes = statistics[1:, cv2.CC_STAT_AREA]
        if sizes.max() > largest:
            best, largest = parts == 1 + sizes.argmax(), sizes.max()
    return best


def stroke(area: Array, random: np.random.Generator) -> Array:
    """A line at a random angle through a random point in the inner half of an area."""
    depth = cv2.distanceTransform(np.pad(area, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    middle = random.choice(np.argwhere(depth >= depth.max() / 2))[::-1]
    angle = random.uniform(0, np.pi)
    half = STROKE_LENGTH * max(area.shape) / 2 * np.array([np.cos(angle), np.sin(angle)])
    ends = np.rint([middle - half, middle + half]).astype(int).tolist()
    return cv2.line(np.zeros(area.shape, np.uint8), *ends, 1, thickness=2) > 0


def run(task: Task, kind: str, seed: int, checkpoints: Sequence[int]) -> list[float]:
    """One user's score at each checkpoint. Runs share the template's cache through hard links."""
    folder = task.template.with_name(f"{task.template.name}-{kind}-{seed}")
    shutil.copytree(task.template, folder, ignore=shutil.ignore_patterns("cache"))
    shutil.copytree(task.template / "cache", folder / "cache", copy_function=os.link)
    project = Project.open(folder)
    project.configure(seed=seed)
    user, curve = User(task, project, seed), []
    with threadpool_limits(1):
        for done, _ in zip(range(1, max(checkpoints) + 1), user.actions(kind), strict=False):
            if done in checkpoints:
                curve.append(user.score())
    shutil.rmtree(folder)
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--validate", action="store_true", help="score on every third training image instead")
    parser.add_argument("--users", nargs="+", choices=USERS, default=USERS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--actions", type=int, default=max(CHECKPOINTS), help="stop after this many")
    parser.add_argument("--images", type=int, help="at most this many to label, and this many to score")
    parser.add_argument("--features", choices=("deep", "classic"), default="deep")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at once")
    options = parser.parse_args()
    checkpoints = [count for count in CHECKPOINTS if count < options.actions] + [options.actions]
    print("| set | user |", " | ".join(map(str, checkpoints)), "|\n" + "|---" * (len(checkpoints) + 2) + "|")
    started = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool,
    ):
        for name in options.sets:
            task = prepare(DataSet(options.data / name), Path(scratch, name), options)
            runs = {
                (kind, seed): pool.submit(run, task, kind, seed, checkpoints)
                for kind, seed in product(options.users, range(options.seeds))
            }
            for kind in options.users:
                means = np.mean([runs[kind, seed].result() for seed in range(options.seeds)], axis=0)
                print(f"| {name} | {kind} |", " | ".join(f"{mean:.1f}" for mean in means), "|", flush=True)
    scored = "held-back training images" if options.validate else "test images"
    print(f"\nmIoU on {scored}, mean of {options.seeds} seeds; {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
