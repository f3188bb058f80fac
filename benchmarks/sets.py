"""An evaluation set on disk, and how masks are scored against it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from rtm_core import Project
from rtm_core.arrays import Array
from rtm_core.images.finding import find_images
from rtm_core.memory import Memory
from rtm_core.parallel import map_in_order

SETS = ("msrc21", "horses", "aerial", "glands", "alloy", "nuclei")


@dataclass
class DataSet:
    """A folder with images/, masks/, scribbles/, classes.txt, train.txt and test.txt."""

    folder: Path

    @cached_property
    def prepared(self) -> Memory:
        """The regions and features of the images that `topic_maps` has seen."""
        return Memory(2**32)

    @cached_property
    def classes(self) -> list[str]:
        return (self.folder / "classes.txt").read_text().splitlines()

    def names(self, split: str) -> list[str]:
        if split == "all":
            return sorted(self.names("train") + self.names("test"))
        if split == "scribbled":
            return list(find_images([self.folder / "scribbles"]))
        return (self.folder / f"{split}.txt").read_text().split()

    def files(self, split: str) -> list[Path]:
        found = find_images([self.folder / "images"])
        return [found[name] for name in self.names(split)]

    def mask(self, name: str, kind: str = "masks") -> Array:
        return np.array(Image.open(self.folder / kind / f"{name}.png"))

    def label(self, project: Project, kind: str = "scribbles") -> None:
        project.import_masks(self.folder / kind, classes=self.folder / "classes.txt")

    def topic_maps(self, project: Project, files: Sequence[Path]) -> Iterator[Array]:
        """What `Project.predict` writes for images outside the project, without preparing them again."""
        snapshot = project.snapshot().on_images(files)
        snapshot.workspace.prepared = self.prepared
        return map_in_order(snapshot.topic_map, [file.stem for file in files])

    def own_confusion(self, project: Project) -> Array:
        """Of the topics in the project's own images."""
        snapshot = project.snapshot()
        return confusion(map(self.mask, project.images), map_in_order(snapshot.topic_map, project.images))

    def test_confusion(self, project: Project) -> Array:
        """Of the classes in the test images."""
        guesses = map(project.legend.lookup().take, self.topic_maps(project, self.files("test")))
        return confusion(map(self.mask, self.names("test")), guesses)


def confusion(truths: Iterable[Array], guesses: Iterable[Array]) -> Array:
    """Pixels by true id, from 1, and by guessed id, from 0."""
    total = np.zeros(256**2, np.int64)
    for truth, guess in zip(truths, guesses, strict=True):
        total += np.bincount((truth.astype(np.uint16) << 8 | guess).ravel(), minlength=256**2)
    return total.reshape(256, 256)[1:]


def scores(counts: Array, match: bool = False) -> tuple[float, float]:
    """Accuracy and mean IoU in percent; with `match`, after assigning guesses to classes one to one."""
    rows = np.flatnonzero(counts.any(1))
    columns = 1 + (linear_sum_assignment(-counts[rows, 1:])[1] if match else rows)
    hits = counts[rows, columns]
    unions = counts.sum(1)[rows] + counts.sum(0)[columns] - hits
    return float(100 * hits.sum() / counts.sum()), float(100 * np.mean(hits / unions))


def print_table(corner: str, columns: Sequence[str], rows: dict[str, Sequence[str]]) -> None:
    lines = [(corner, *columns), ["---"] * (len(columns) + 1), *((name, *row) for name, row in rows.items())]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)
