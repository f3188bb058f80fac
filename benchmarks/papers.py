"""The experiments of the two papers, with their published figures, as a Markdown table.

DATA holds msrc21 and horses (images/, masks/, classes.txt, train.txt, test.txt), and caltech5 and scenes13
(images/, categories.csv with the columns image,category,split).
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rtm_core import Project
from rtm_core.arrays import Array
from rtm_core.settings import ModelSettings
from sets import DataSet, confusion, scores

BAR_PERIOD, BAR_WIDTH = 50, 10


@dataclass(kw_only=True)
class Bench(DataSet):
    """One data set under one kind of features. Its rows share projects and prepared images."""

    features: str
    work: Path
    projects: dict[str, Project] = field(default_factory=dict)

    def names(self, split: str) -> list[str]:
        if not (table := self.folder / "categories.csv").exists():
            return super().names(split)
        return [row["image"] for row in read_rows(table) if split in ("all", row["split"])]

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

    def categories(self) -> dict[str, str]:
        return {row["image"]: row["category"] for row in read_rows(self.folder / "categories.csv")}


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def discovery(bench: Bench, settings: dict[str, Any]) -> Sequence[float]:
    return [scores(bench.own_confusion(bench.discover(settings)), match=True)[0] / 100]


def full_masks(bench: Bench, settings: dict[str, Any]) -> Sequence[float]:
    project = bench.project("train")
    if not project.labelled:
        bench.label(project, "masks")
    project.train(**ModelSettings(**settings).model_dump())
    return [scores(bench.test_confusion(project))[0] / 100]


def one_horse(bench: Bench, settings: dict[str, Any]) -> Sequence[float]:
    """One topic is the horse and the rest are background. The altered images keep that choice."""
    project = bench.discover(settings)
    row = bench.classes.index("horse")
    tallies, names = [bench.own_confusion(project)], bench.names("test")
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
    counts = confusion([true + 1], [guessed + 1])[: true.max() + 1]
    return [scores(counts / counts.sum(1, keepdims=True), match=True)[0] / 100]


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
    arguments = parser.parse_args()
    rows = [row for row in ROWS if all(word in str(row) for word in arguments.only)]
    print("| set | experiment | features | settings | published | ours | CPU seconds |\n" + "|---" * 7 + "|")
    for data, features in sorted({(row.data, row.features) for row in rows}):
        with tempfile.TemporaryDirectory() as work:
            bench = Bench(arguments.data / data, features=features, work=Path(work))
            for row in (row for row in rows if (row.data, row.features) == (data, features)):
                start = time.process_time()
                figures = " / ".join(f"{100 * score:.1f}" for score in row.measure(bench, row.settings))
                print(
                    f"| {row} | {row.published or ''} | {figures} | {time.process_time() - start:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
