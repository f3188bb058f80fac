"""The experiments of the two papers, with their published figures, as a Markdown table.

DATA holds msrc21 and horses (images/, masks/, classes.txt, train.txt, test.txt), and caltech5 and scenes13
(images/, categories.csv with the columns image,category,split).
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from rtm_core import Project
from rtm_core.arrays import Array
from rtm_core.features.extractor import Prepared
from rtm_core.images.finding import find_images
from rtm_core.settings import ModelSettings

BAR_PERIOD, BAR_WIDTH = 50, 10


@dataclass
class Bench:
    """One data set under one kind of features. Its rows share projects and prepared images."""

    folder: Path
    features: str
    work: Path
    every: int
    projects: dict[str, Project] = field(default_factory=dict)
    outside: dict[Path, Prepared] = field(default_factory=dict)

    def names(self, split: str = "all") -> list[str]:
        if (self.folder / "categories.csv").exists():
            rows = read_rows(self.folder / "categories.csv")
            return [row["image"] for row in rows if split in ("all", row["split"])][:: self.every]
        if split == "all":
            return sorted(self.names("train") + self.names("test"))
        return (self.folder / f"{split}.txt").read_text().split()[:: self.every]

    def files(self, split: str) -> list[Path]:
        found = find_images([self.folder / "images"])
        return [found[name] for name in self.names(split)]

    def project(self, split: str) -> Project:
        if split not in self.projects:
            self.projects[split] = Project.create(
                self.work / split, self.files(split), features=self.features
            )
        return self.projects[split]

    def discover(self, settings: dict[str, Any]) -> Project:
        project = self.project("all")
        project.discover(**ModelSettings(**settings).model_dump())
        return project

    def mask(self, name: str) -> Array:
        return np.array(Image.open(self.folder / "masks" / f"{name}.png"))

    def topic_maps(self, project: Project, files: Sequence[Path]) -> Iterator[Array]:
        """What `Project.predict` writes for images outside the project, without preparing them again."""
        snapshot, model = project.snapshot().on_images(files), project.model
        assert model is not None

        def of(file: Path) -> Array:
            if file not in self.outside:
                (tile,) = snapshot.tiles(file.stem)
                self.outside[file] = snapshot.prepared(tile)
            return model.topic_map(self.outside[file], model.infer(self.outside[file].table))

        return snapshot.map_tiles(of, files)

    def confusion(self, project: Project) -> Array:
        """Of the project's own images."""
        snapshot = project.snapshot()
        return confusion(
            map(self.mask, project.images), snapshot.map_tiles(snapshot.topic_map, project.images)
        )

    def categories(self) -> dict[str, str]:
        return {row["image"]: row["category"] for row in read_rows(self.folder / "categories.csv")}


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def confusion(truths: Iterable[Array], guesses: Iterable[Array]) -> Array:
    """Pixels by true id, from 1, and by guessed id, from 0."""
    codes = (
        truth.astype(int).ravel() * 256 + guess.ravel() for truth, guess in zip(truths, guesses, strict=True)
    )
    return np.sum([np.bincount(code, minlength=256**2) for code in codes], 0).reshape(256, 256)[1:]


def matched(counts: Array) -> float:
    """The share that agrees under the best one-to-one assignment of columns to rows."""
    return float(counts[linear_sum_assignment(-counts)].sum() / counts.sum())


def discovery(bench: Bench, settings: dict[str, Any]) -> Sequence[float]:
    return [matched(bench.confusion(bench.discover(settings))[:, 1:])]


def full_masks(bench: Bench, settings: dict[str, Any]) -> Sequence[float]:
    project = bench.project("train")
    if not project.labelled:
        project.import_masks(bench.folder / "masks", classes=bench.folder / "classes.txt")
    project.train(**ModelSettings(**settings).model_dump())
    guesses = bench.topic_maps(project, bench.files("test"))
    counts = confusion(map(bench.mask, bench.names("test")), guesses)
    return [
        sum(counts[topic.class_id - 1, topic.id] for topic in project.topics if topic.class_id) / counts.sum()
    ]


def one_horse(bench: Bench, settings: dict[str, Any]) -> Sequence[float]:
    """One topic is the horse and the rest are background. The altered images keep that choice."""
    project = bench.discover(settings)
    row = (bench.folder / "classes.txt").read_text().splitlines().index("horse")
    tallies, names = [bench.confusion(project)], bench.names("test")
    for alter in (upside_down, barred):
        folder = bench.work / alter.__name__
        folder.mkdir(exist_ok=True)
        files = [folder / f"{name}.png" for name in names]
        for source, file in zip(bench.files("test"), files, strict=True):
            Image.fromarray(alter(np.array(Image.open(source)))).save(file, compress_level=0)
        tallies.append(
            confusion((alter(bench.mask(name)) for name in names), bench.topic_maps(project, files))
        )
    gains = [2 * counts[row] - counts.sum(0) for counts in tallies]
    horse = max((topic.id for topic in project.topics), key=lambda topic: gains[0][topic])
    return [
        1 + (gain[horse] - counts[row].sum()) / counts.sum()
        for gain, counts in zip(gains, tallies, strict=True)
    ]


def upside_down(pixels: Array) -> Array:
    return pixels[::-1]


def barred(pixels: Array) -> Array:
    """Black vertical bars. In a mask they are unlabelled, so the hidden pixels are not scored."""
    pixels = pixels.copy()
    pixels[:, np.arange(pixels.shape[1]) % BAR_PERIOD >= BAR_PERIOD - BAR_WIDTH] = 0
    return pixels


def image_classes(bench: Bench, settings: dict[str, Any]) -> Sequence[float]:
    """The mean accuracy of the categories, matched one to one with image groups or with dominant topics."""
    with tempfile.TemporaryDirectory(dir=bench.work) as out:
        bench.discover(settings).export(out, topics=True, areas=True)
        file, column = (
            ("categories.csv", "category") if "image_groups" in settings else ("dominant.csv", "id")
        )
        rows = read_rows(Path(out, file))
    truth = bench.categories()
    pairs = [truth[row["image"]] for row in rows], [row[column] for row in rows]
    true, guessed = (np.unique(names, return_inverse=True)[1] for names in pairs)
    counts = confusion([true + 1], [guessed])[: true.max() + 1]
    return [matched(counts / counts.sum(1, keepdims=True))]


def scene_categories(bench: Bench, settings: dict[str, Any]) -> Sequence[float]:
    project, truth, given = bench.project("train"), bench.categories(), bench.work / "categories.csv"
    given.write_text("image,category\n" + "".join(f"{name},{truth[name]}\n" for name in project.images))
    project.import_categories(given)
    project.train(**settings)
    project.predict(bench.files("test"), bench.work / "out")
    rows = read_rows(bench.work / "out" / "categories.csv")
    return [float(np.mean([row["category"] == truth[row["image"]] for row in rows]))]


@dataclass(frozen=True)
class Row:
    data: str
    measure: Callable[[Bench, dict[str, Any]], Sequence[float]]
    features: str
    settings: dict[str, Any]
    published: float | None = None

    def __str__(self) -> str:
        settings = " ".join(f"{name}={value}" for name, value in self.settings.items()) or "defaults"
        return f"{self.data} | {self.measure.__name__} | {self.features} | {settings}"


PAPER, SPATIAL = {"preset": "paper"}, {"model": "spatial-ltm"}
TABLE_1: list[tuple[dict[str, Any], float]] = [
    ({"model": "lda"}, 24.36),
    (SPATIAL, 24.56),
    ({"model": "mrf-lda"}, 25.41),
    (PAPER | {"multinomial": True}, 26.04),
    (PAPER | {"context": False}, 30.42),
    (PAPER, 33.25),
]
TABLE_2: list[tuple[dict[str, Any], float]] = [
    (PAPER | {"multinomial": True}, 56),
    (PAPER | {"context": False}, 81),
    (PAPER | {"hard_labels": True}, 84),
    (PAPER, 85),
]
ROWS = [
    *(Row("msrc21", discovery, "paper", own | {"topics": 21}, figure) for own, figure in TABLE_1),
    *(Row("msrc21", full_masks, "paper", own, figure) for own, figure in TABLE_2),
    Row("msrc21", discovery, "classic", SPATIAL | {"topics": 21}, 24.56),
    Row("horses", one_horse, "paper", SPATIAL | {"topics": 4}, 81.8),
    Row("caltech5", image_classes, "paper", {"model": "lda", "topics": 5}, 83),
    Row("caltech5", image_classes, "paper", SPATIAL | {"topics": 5}, 94.6),
    Row("scenes13", scene_categories, "paper", SPATIAL, 66.4),
    Row("horses", discovery, "deep", {"topics": 2}),
    *(
        Row(data, measure, features, settings)
        for features in ("classic", "deep")
        for data, measure, settings in (
            ("msrc21", discovery, {"topics": 21}),
            ("msrc21", full_masks, {}),
            ("horses", one_horse, {"topics": 4}),
            ("caltech5", image_classes, {"topics": 5}),
            ("caltech5", image_classes, {"topics": 5, "image_groups": 5}),
            ("scenes13", scene_categories, {}),
        )
    ),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=[], help="run the rows that hold all of these words")
    parser.add_argument("--every", type=int, default=1, help="use every nth image, for a quick look")
    arguments = parser.parse_args()
    rows = [row for row in ROWS if all(word in str(row) for word in arguments.only)]
    print("| set | experiment | features | settings | published | ours | CPU seconds |\n" + "|---" * 7 + "|")
    for data, features in sorted({(row.data, row.features) for row in rows}):
        with tempfile.TemporaryDirectory() as work:
            bench = Bench(arguments.data / data, features, Path(work), arguments.every)
            for row in (row for row in rows if (row.data, row.features) == (data, features)):
                start = time.process_time()
                scores = " / ".join(f"{100 * score:.1f}" for score in row.measure(bench, row.settings))
                print(
                    f"| {row} | {row.published or ''} | {scores} | {time.process_time() - start:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
