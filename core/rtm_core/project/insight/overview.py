"""Choosing and ordering the images of a collection by what they hold."""

from dataclasses import dataclass
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from rtm_core.project.insight.survey import PRESENT, Survey, holds
from rtm_core.project.snapshot import Snapshot
from rtm_core.project.storage.legend_items import LegendItem, legend_items

Order = Literal["name", "share", "labelled", "least confident", "most confident"]


@dataclass(frozen=True)
class Query:
    """Which images to list, and in what order."""

    holding: LegendItem | None = None
    labelled: bool | None = None
    order: Order = "name"


class Confidence(NamedTuple):
    """An image's standing among the images with as many classes."""

    rank: int
    """1 for the image whose bound is highest."""
    among: int
    classes: int

    @property
    def level(self) -> float:
        """Between 0 and 1, and comparable between images with different numbers of classes."""
        return 1 - (self.rank - 0.5) / self.among


class Entry(NamedTuple):
    """One listed image. Its figures are None until the survey has read it."""

    name: str
    labelled: bool
    share: float | None
    confidence: Confidence | None
    mostly: str | None
    """The class, or unnamed topic, that covers most of it."""


def confidences(snapshot: Snapshot, survey: Survey) -> dict[str, Confidence]:
    """Rank images by their bound among those with the same number of classes, as in RTM's fig. 10.

    The bound alone would put every image with a single class first.
    """
    counts = (survey.item_shares(legend_items(snapshot.legend, "class")) >= PRESENT).sum(1)
    bounds = np.array([summary.bound for summary in survey.images.values()])
    names = list(survey.images)
    ranked = {}
    for count in np.unique(counts):
        peers = np.flatnonzero(counts == count)
        for rank, index in enumerate(peers[np.argsort(-bounds[peers], kind="stable")], 1):
            ranked[names[index]] = Confidence(rank, len(peers), int(count))
    return ranked


def _commonest(snapshot: Snapshot, survey: Survey) -> dict[str, str]:
    members = legend_items(snapshot.legend, "class")
    shares = zip(survey.images, survey.item_shares(members), strict=True)
    return {name: members[row.argmax()].title for name, row in shares if row.any()}


def list_images(snapshot: Snapshot, survey: Survey | None, query: Query) -> list[Entry]:
    """The images that match a query. Those that the survey has not read come last, and hold nothing."""
    labelled = set(snapshot.labelled)
    ranks = confidences(snapshot, survey) if survey else {}
    shares: dict[str, float] = {}
    if survey and query.holding:
        covered = survey.item_shares([query.holding])[:, 0]
        usual = survey.shares[np.isin(survey.topics, query.holding.topics)].sum()
        shares = dict(compress(zip(survey.images, covered.tolist(), strict=True), holds(covered, usual)))
    mostly = _commonest(snapshot, survey) if survey else {}
    entries = [
        Entry(name, name in labelled, shares.get(name), ranks.get(name), mostly.get(name))
        for name in snapshot.images
    ]
    if query.labelled is not None:
        entries = [entry for entry in entries if entry.labelled == query.labelled]
    if survey and query.holding:
        entries = [entry for entry in entries if entry.name in shares]
    if query.order == "share":
        entries.sort(key=lambda entry: -(entry.share or 0))
    elif query.order == "labelled":
        entries.sort(key=lambda entry: not entry.labelled)
    elif query.order != "name":
        sign = 1 if query.order == "least confident" else -1
        entries.sort(key=lambda entry: sign * entry.confidence.level if entry.confidence else np.inf)
    return entries
