"""The two ways of reading a model's columns: topic by topic, or gathered into classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rtm_core.arrays import Array
from rtm_core.project.storage.legend import Legend

By = Literal["topic", "class"]


@dataclass(frozen=True)
class LegendItem:
    """One topic, or the topics of one class, as the user knows it."""

    title: str
    color: str
    topics: tuple[int, ...]
    class_id: int | None = None

    @property
    def meaning(self) -> int:
        """Equal for items that stand for the same thing in two models: a class id, or minus a topic id."""
        return -self.topics[0] if self.class_id is None else self.class_id


def legend_items(legend: Legend, by: By) -> list[LegendItem]:
    """Every topic, or every class that owns a topic followed by the topics that have no name yet.

    Ignored topics belong to no class, so they are left out when reading by class.
    """
    names = {item.id: item.name for item in legend.classes}
    topics = {
        topic: LegendItem(
            f"Topic {topic.id}" if topic.class_id is None else f"{names[topic.class_id]} ({topic.id})",
            topic.color,
            (topic.id,),
            topic.class_id,
        )
        for topic in legend.topics
    }
    if by == "topic":
        return list(topics.values())
    used = [topic for topic in topics if not topic.ignored]
    classes = [
        LegendItem(item.name, item.color, tuple(t.id for t in used if t.class_id == item.id), item.id)
        for item in legend.classes
    ]
    return [item for item in classes if item.topics] + [topics[t] for t in used if t.class_id is None]


def membership(topics: Sequence[int], members: Sequence[LegendItem]) -> Array:
    """(K, G) of 0 and 1: multiplying by it sums a model's topic columns into items."""
    matrix = np.zeros((len(topics), len(members)), np.float32)
    for index, item in enumerate(members):
        matrix[:, index] = np.isin(topics, item.topics)
    return matrix
