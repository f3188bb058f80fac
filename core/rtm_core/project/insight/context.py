"""The context matrix: which topics or classes lie next to which."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from rtm_core.annotations.tables import write_table
from rtm_core.arrays import Array
from rtm_core.project.insight.survey import Survey
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import By, LegendItem, legend_items, membership


@dataclass(frozen=True)
class ContextView:
    """One way of reading the context."""

    by: By = "topic"
    source: Literal["observed", "learned"] = "observed"
    """Borders counted in the predictions, or the model's own matrix c."""
    measure: Literal["probability", "lift"] = "probability"
    diagonal: bool = True
    """Whether borders within one item count. They are most of all borders, and can drown the rest."""


@dataclass(frozen=True, eq=False)
class ContextTable:
    """`values[i, j]` is the probability that a neighbour of item i is of item j, or its lift.

    Lift is that probability over what it would be if neighbours were drawn at random, so 1 is chance.
    Cells that are hidden or have no evidence are NaN.
    """

    view: ContextView
    items: list[LegendItem]
    values: Array

    def save(self, path: str | Path) -> None:
        """Write a CSV with one line per cell."""
        rows = [
            (row.title, column.title, round(float(value), 6))
            for row, values in zip(self.items, self.values, strict=True)
            for column, value in zip(self.items, values, strict=True)
            if np.isfinite(value)
        ]
        write_table(Path(path), [("around", "neighbour", self.view.measure), *rows])


def context_table(snapshot: Snapshot, survey: Survey, view: ContextView | None = None) -> ContextTable:
    view = view or ContextView()
    members = legend_items(snapshot.legend, view.by)
    gather = membership(survey.topics, members)
    joint = survey.adjacency
    if view.source == "learned":
        # A column of c is a distribution over the neighbours of one topic, weighted here by its area.
        joint = (snapshot.segmenter.model.context * np.maximum(survey.shares, 1e-9)).T
    joint = gather.T @ joint @ gather
    counted = np.ones_like(joint) if view.diagonal else 1 - np.eye(len(members))
    values = _by_row(joint * counted)
    if view.measure == "lift":
        values = _ratio(values, _by_row((joint * counted).sum(0) * counted))
    return ContextTable(view, members, np.where(counted > 0, values, np.nan))


def meeting_images(survey: Survey, first: LegendItem, second: LegendItem) -> list[tuple[str, float]]:
    """The images in which two items touch, with the length of their border, longest first."""
    in_first, in_second = membership(survey.topics, [first, second]).T > 0
    found = []
    for name, summary in survey.images.items():
        low, high = summary.meetings.T
        touching = in_first[low] & in_second[high] | in_first[high] & in_second[low]
        if touching.any():
            found.append((name, float(summary.borders[touching].sum())))
    return sorted(found, key=lambda item: -item[1])


def _by_row(counts: Array) -> Array:
    return _ratio(counts, counts.sum(1, keepdims=True))


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)
