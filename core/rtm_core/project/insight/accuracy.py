"""An estimate of accuracy from the user's own strokes, each predicted without its image's labels."""

from dataclasses import dataclass

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.progress import Progress, silent
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import LegendItem


@dataclass(frozen=True, eq=False)
class HeldOut:
    classes: list[LegendItem]
    confusion: Array
    """(C, C) pixels painted as the row's class and predicted as the column's."""

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / max(self.confusion.sum(), 1))

    @property
    def rates(self) -> Array:
        """The confusion matrix as shares of each row; NaN for a class that could not be tested."""
        totals = self.confusion.sum(1, keepdims=True)
        return np.divide(self.confusion, totals, out=np.full(self.confusion.shape, np.nan), where=totals > 0)


def obstacle(snapshot: Snapshot) -> str | None:
    """Why there can be no estimate yet, if there cannot."""
    if len(snapshot.labelled) < 2 or len(snapshot.classes) < 2:
        return "Paint two classes on at least two images first: each image is checked against the others."
    return None


def held_out(snapshot: Snapshot, progress: Progress = silent) -> HeldOut:
    if reason := obstacle(snapshot):
        raise RtmError(reason)
    data = snapshot.segmenter.training_data(progress)
    corpus, supervision = data.corpus, data.supervision(snapshot.legend.names)
    ids, confusion = snapshot.workspace.learner.held_out(
        corpus, supervision, snapshot.model_settings, progress
    )
    classes = {item.id: LegendItem(item.name, item.color, (), item.id) for item in snapshot.classes}
    return HeldOut([classes[int(id_)] for id_ in ids], confusion)
