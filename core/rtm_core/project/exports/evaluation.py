"""Scoring the model's own prediction, never the painted pixels, against true masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtm_core.annotations.masks import MaskSet, open_masks
from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.raster import UnreadableImage
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress, silent
from rtm_core.project.edits.imports import pair_classes, pairing_notes
from rtm_core.project.exports.export import STALE
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.storage.legend import Class, Legend


@dataclass(frozen=True, eq=False)
class Scores:
    """Of one set of images. Every measure runs from 0 to 1."""

    images: tuple[str, ...]
    classes: tuple[str, ...]
    confusion: Array
    """(C, C + 1) pixels of the row's class predicted as the column's. The last column is "none of them"."""

    @property
    def accuracy(self) -> float:
        return float(self._hits.sum() / self.confusion.sum())

    @property
    def class_accuracy(self) -> dict[str, float]:
        """The share of each class's pixels that were found, for the classes in the masks."""
        return self._by_class(self.confusion.sum(1))

    @property
    def iou(self) -> dict[str, float]:
        """Intersection over union, for the classes in the masks."""
        return self._by_class(self.confusion.sum(1) + self.confusion.sum(0)[:-1] - self._hits)

    @property
    def mean_class_accuracy(self) -> float:
        return float(np.mean(list(self.class_accuracy.values())))

    @property
    def mean_iou(self) -> float:
        return float(np.mean(list(self.iou.values())))

    def __str__(self) -> str:
        """In percent. The numbered columns are the confusion matrix, each row as shares of its class."""
        width = max(map(len, ("class", *self.classes)))
        numbers = "".join(f"{number:>4}" for number in range(1, len(self.classes) + 1))
        lines = [
            f"pixel accuracy {100 * self.accuracy:.1f}, mean class accuracy "
            f"{100 * self.mean_class_accuracy:.1f}, mean IoU {100 * self.mean_iou:.1f}",
            f"    {'class':{width}}  accuracy    IoU  predicted as {numbers} none",
        ]
        accuracy, iou = self.class_accuracy, self.iou
        for number, (name, row) in enumerate(zip(self.classes, self.confusion, strict=True), 1):
            if name in iou:
                *shares, none = 100 * row / row.sum()
                cells = "".join(f"{share:4.0f}" for share in shares) + f"{none:5.0f}"
                measures = f"{100 * accuracy[name]:10.1f}{100 * iou[name]:7.1f}"
                lines.append(f"{number:>3} {name:{width}}{measures}{cells:>{15 + len(cells)}}")
            else:
                lines.append(f"{number:>3} {name:{width}}  not in these masks")
        return "\n".join(lines)

    @property
    def _hits(self) -> Array:
        return self.confusion.diagonal()

    def _by_class(self, totals: Array) -> dict[str, float]:
        return {
            self.classes[c]: float(self._hits[c] / totals[c]) for c in np.flatnonzero(self.confusion.sum(1))
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Images with labels are scored apart, since the model has learned from them."""

    unlabelled: Scores | None
    labelled: Scores | None
    topics: dict[int, str]
    """The class of the masks that each topic was scored as."""
    skipped: dict[str, str]
    notes: list[str]

    def __str__(self) -> str:
        items = {
            "without labels": self.unlabelled,
            "with labels, which the model learned from": self.labelled,
        }
        parts = [f"Images {title} ({len(s.images)}): {s}" for title, s in items.items() if s]
        return "\n\n".join([*parts, "\n".join(self.notes)]).rstrip()


class Assignment(NamedTuple):
    """How topics are read as the classes of the masks."""

    titles: tuple[str, ...]
    rows: dict[int, int]
    """By topic id, the index in `titles`."""
    notes: list[str]


def evaluate(
    segmenter: Segmenter,
    masks: Path,
    classes: str | Path | Sequence[str] | None = None,
    zero_is: str | None = None,
    match: bool = False,
    progress: Progress = silent,
    **answers: Any,
) -> Evaluation:
    """Score the images that have a mask in the folder, ignoring pixels that are unlabelled or have no data.

    `classes` and `zero_is` say what the masks' values mean, as when importing. With `match`, or when no
    topic has a name, topics are assigned one to one to the masks' classes so that most pixels agree.
    """
    topics, skipped = segmenter.model.topics, segmenter.files.skipped()
    names = [name for name in segmenter.state.images if name not in skipped]
    truth = open_masks(masks, names, segmenter.files.source, classes, zero_is, progress=progress, **answers)
    tallies = _tally(segmenter, truth, skipped, progress)
    total = sum(counts for _, counts in tallies.values())
    if not np.any(total):
        raise RtmError(next(iter(skipped.values()), f"The masks in {masks} label no pixel that has data."))
    if match or not segmenter.state.legend.names:
        titles, rows, notes = _by_overlap(truth, np.asarray(total), topics)
    else:
        titles, rows, notes = _by_name(truth, segmenter.state.legend)
    notes = [*truth.notes, *notes, *[STALE] * segmenter.state.stale]
    gather = np.eye(len(titles) + 1, dtype=np.int64)[[rows.get(topic, -1) for topic in topics]]
    scores = {
        key: Scores(images, titles, counts @ gather)
        for key, (images, counts) in tallies.items()
        if counts.any()
    }
    scored_as = {topic: titles[row] for topic, row in rows.items()}
    return Evaluation(scores.get(False), scores.get(True), scored_as, skipped, notes)


def _tally(
    segmenter: Segmenter, truth: MaskSet, skipped: dict[str, str], progress: Progress
) -> dict[bool, tuple[tuple[str, ...], Array]]:
    """By whether they have labels: the images, and (C, K) pixels by true class and predicted topic.

    Images that turn out damaged join `skipped`.
    """
    topics, values = list(segmenter.model.topics), list(truth.meanings.names)
    column_of = np.zeros(max(topics) + 1, np.int64)
    column_of[topics] = range(1, len(topics) + 1)

    def count(tile: Tile) -> Array | str:
        true = truth.read(tile.image, tile.plane, tile.core)
        if not true.any():
            return np.zeros((len(values), len(topics)), np.int64)
        try:
            columns = column_of[segmenter.topic_map(tile.image, tile.plane, tile.core)]
        except UnreadableImage as error:
            return str(error)
        counts = np.bincount((columns * 256 + true).ravel(), minlength=256 * (len(topics) + 1))
        return counts.reshape(-1, 256)[1:, values].T

    tiles = [tile for name in truth.files for tile in segmenter.files.tiles(name)]
    by_image: dict[str, Array] = {}
    for counts, tile in zip(map_in_order(count, tiles, progress, "Scoring"), tiles, strict=True):
        if isinstance(counts, str):
            skipped[tile.image] = counts
        else:
            by_image[tile.image] = by_image.get(tile.image, 0) + counts
    labelled, items = set(segmenter.state.labels), dict[bool, list[str]]()
    for name in by_image:
        if name not in skipped:
            items.setdefault(name in labelled, []).append(name)
    return {key: (tuple(names), np.sum([by_image[n] for n in names], 0)) for key, names in items.items()}


def _by_overlap(truth: MaskSet, counts: Array, topics: Sequence[int]) -> Assignment:
    """The one-to-one assignment under which most pixels agree."""
    from scipy.optimize import linear_sum_assignment

    titles = tuple(truth.meanings.names.values())
    columns, best = linear_sum_assignment(counts.T, maximize=True)
    rows = {topics[column]: int(row) for column, row in zip(columns, best, strict=True)}
    pairs = ", ".join(f"{topic}={titles[row]}" for topic, row in rows.items())
    return Assignment(titles, rows, [f"Topics were matched one to one with the classes: {pairs}."])


def _by_name(truth: MaskSet, legend: Legend) -> Assignment:
    """Each topic stands for its class."""
    paired, names = _paired(legend, truth), truth.meanings.names
    titles = tuple(paired[value].name if value in paired else name for value, name in names.items())
    row_of = {paired[value].id: row for row, value in enumerate(names) if value in paired}
    rows = {topic: row_of[class_id] for topic, class_id in legend.names.items() if class_id in row_of}
    notes = pairing_notes(paired, truth)
    if lacking := [name for value, name in names.items() if value not in paired]:
        notes.append(f"The project has no class for {', '.join(lacking)}, so those pixels count as wrong.")
    return Assignment(titles, rows, notes)


def _paired(legend: Legend, truth: MaskSet) -> dict[int, Class]:
    """As on import; and a last nameless value, such as the 255 of a 0/255 mask, with the last class."""
    paired, names = pair_classes(legend, truth), truth.meanings.names
    left = names.keys() - paired.keys() - truth.meanings.named
    spare = [item for item in legend.classes if item not in paired.values()]
    if len(left) == len(spare) == 1:
        paired[left.pop()] = spare[0]
    if not paired:
        raise RtmError(
            f"The masks' classes ({', '.join(names.values())}) are none of the project's "
            f"({', '.join(item.name for item in legend.classes)}). Name them with --classes, or use --match."
        )
    return paired
