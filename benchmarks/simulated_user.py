"""Test mIoU against the number of actions, for simulated users who see only the training masks.

An action is naming one topic by the commonest true class in its examples; or one straight stroke in the
largest wrong area of the image shown; or three answers to questions. Each label is followed by a retrain.

    strokes           paints only, taking the images in a seeded random order
    names+strokes     discovers, names the topics from the largest down, then paints in that same order
    names+answers     discovers, names the topics, then answers questions, with no stroke
    answers           answers questions only
    random            answers questions about random regions; for comparison

Each set in DATA has images/, masks/, classes.txt, train.txt and test.txt.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain, product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from rtm_core import Project
from rtm_core.arrays import Array
from rtm_core.features.extractor import Prepared
from rtm_core.images.finding import find_images
from rtm_core.numerics import spread_over
from rtm_core.parallel import map_in_order
from rtm_core.project.pipeline.tiles import Tile
from sets import SETS, DataSet, confusion, scores
from user import User

USERS = ("strokes", "names+strokes", "names+answers", "answers", "random")
CHECKPOINTS = (5, 10, 20, 40, 80)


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


def score(task: Task, user: User) -> float:
    """mIoU in percent over the classes present, ignoring unlabelled pixels."""
    model, values = user.project.model, user.values()
    by_topic = values[user.project.legend.lookup()]
    guesses = (
        by_topic[tile.at(model.topic_map(own, model.infer(own.table)), tile.core)] if model else values.max()
        for tile, own, _ in task.tests
    )
    return scores(confusion((truth for *_, truth in task.tests), guesses))[1]


def run(task: Task, kind: str, seed: int, checkpoints: Sequence[int]) -> list[float]:
    """One user's score at each checkpoint. Runs share the template's cache through hard links."""
    folder = task.template.with_name(f"{task.template.name}-{kind}-{seed}")
    shutil.copytree(task.template, folder, ignore=shutil.ignore_patterns("cache"))
    shutil.copytree(task.template / "cache", folder / "cache", copy_function=os.link)
    project = Project.open(folder)
    project.configure(seed=seed)
    user, curve = User(task.data, project, seed), []
    actions = chain.from_iterable(
        getattr(user, part.replace("random", "random_answers"))() for part in kind.split("+")
    )
    with threadpool_limits(1):
        for done, _ in zip(range(1, max(checkpoints) + 1), actions, strict=False):
            if done in checkpoints:
                curve.append(score(task, user))
    shutil.rmtree(folder)
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--validate", action="store_true", help="score on every third training image instead")
    parser.add_argument("--users", nargs="+", choices=USERS, default=USERS[:3])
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
