"""The usual measures of a segmentation, from its confusion matrix."""

from dataclasses import dataclass

import numpy as np

from rtm_core.arrays import Array


@dataclass(frozen=True, eq=False)
class Scores:
    """Of one group of images. Every measure runs from 0 to 1."""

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
