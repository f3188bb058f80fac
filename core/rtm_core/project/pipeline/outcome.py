"""A newly learned model, and how the names and colours of a project pass to its topics."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from rtm_core.arrays import Array
from rtm_core.colors import next_color
from rtm_core.project.storage.legend import Legend, Topic
from rtm_core.project.storage.state import ModelRecord, State
from rtm_core.settings import ModelSettings

if TYPE_CHECKING:
    from rtm_core.model.topic_model import TopicModel

SAME_TOPIC_IOU = 0.15
"""The least overlap at which a new topic takes an old one's colour."""


@dataclass(frozen=True, eq=False)
class Overlap:
    """`pixels[i, j]` pixels had topic `old[i]` and now have topic `new[j]`."""

    old: tuple[int, ...]
    new: tuple[int, ...]
    pixels: Array

    def matches(self) -> dict[int, int]:
        """The old topic that each new one continues, one to one, the best overlaps first."""
        union = self.pixels.sum(0) + self.pixels.sum(1, keepdims=True) - self.pixels
        iou = self.pixels / np.maximum(union, 1)
        matches: dict[int, int] = {}
        for i, j in sorted(np.argwhere(iou >= SAME_TOPIC_IOU).tolist(), key=lambda pair: -iou[tuple(pair)]):
            if self.old[i] not in matches.values():
                matches.setdefault(self.new[j], self.old[i])
        return matches

    def meaning(self, id: int, topics: dict[int, Topic]) -> tuple[int | None, bool]:
        """The class, and whether ignored, of most of a new topic's pixels; no class if none had most."""
        if id not in self.new:
            return None, False
        column = self.pixels[:, self.new.index(id)]
        tally: dict[tuple[int | None, bool], float] = {}
        for old, pixels in zip(self.old, column, strict=True):
            if old in topics:
                meaning = topics[old].class_id, topics[old].ignored
                tally[meaning] = tally.get(meaning, 0) + pixels
        return next(
            (meaning for meaning, pixels in tally.items() if 2 * pixels > column.sum()), (None, False)
        )


@dataclass(frozen=True, eq=False)
class Outcome:
    """What `Project.apply` adopts."""

    text: str
    model: "TopicModel"
    record: ModelRecord
    settings: ModelSettings
    base: State
    """The state that it was learned from."""
    kept: frozenset[int] = frozenset()
    """The ids that stand for the same topic as before."""
    overlap: Overlap | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    """The images that were left out, with the reason."""

    def applied_to(self, state: State) -> State:
        """The state with this model, keeping the strokes and names that were made while it was learned."""
        # Names made meanwhile refer to the base's topics only if the model is still the base's.
        legend = (
            state.legend
            if state.model == self.base.model
            else state.legend.but(topics=self.base.legend.topics)
        )
        learned_from = self.base.but(legend=inherit(self.base.legend, self))
        record = self.record.but(taught=learned_from.teaching()) if self.record.taught else self.record
        settings = self.settings if self.settings != self.base.model_settings else state.model_settings
        return state.but(model=record, model_settings=settings, legend=inherit(legend, self))


def inherit(legend: Legend, outcome: Outcome) -> Legend:
    """The legend of the outcome's topics."""
    model, overlap = outcome.model, outcome.overlap
    old, base = ({topic.id: topic for topic in side.topics} for side in (legend, outcome.base.legend))
    class_colors = {item.id: item.color for item in legend.classes}
    kept = [id for id in model.topics if id in outcome.kept and id in old]
    colors = {id: old[id].color for id in kept}
    for id, match in (overlap.matches() if overlap else {}).items():
        if (
            id in model.topics
            and id not in colors
            and match in old
            and old[match].color not in colors.values()
        ):
            colors[id] = old[match].color
    topics = []
    for id in model.topics:
        if id in kept:
            class_id, ignored = old[id].class_id, old[id].ignored
        else:
            class_id, ignored = overlap.meaning(id, old) if overlap else (None, False)
        if model.classes.get(id) in class_colors and not (
            id in kept and old[id].class_id != base[id].class_id
        ):
            ignored = ignored and id in kept
            class_id = model.classes[id]
        class_id = class_id if class_id in class_colors else None
        if id not in colors:
            own = class_colors.get(class_id or 0)
            free = own is not None and own not in colors.values()
            colors[id] = own if own and free else next_color([*colors.values(), *class_colors.values()])
        struck = old[id].struck if id in kept else ()
        topics.append(Topic(id=id, color=colors[id], class_id=class_id, ignored=ignored, struck=struck))
    return legend.but(topics=tuple(topics))
