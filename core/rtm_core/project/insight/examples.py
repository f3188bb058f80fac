"""The examples of each discovered topic, which naming it labels."""

from typing import NamedTuple

import numpy as np

from rtm_core.project.insight.places import Patch
from rtm_core.project.snapshot import Snapshot


class TopicExample(NamedTuple):
    id: str
    """What `Project.strike_example` takes."""
    patch: Patch
    struck: bool


def topic_examples(snapshot: Snapshot) -> dict[int, list[TopicExample]]:
    """By topic id. Examples from images that have changed, or are not in this project, are left out."""
    from rtm_core.model.discovery.examples import document_key

    examples = snapshot.segmenter.model.examples
    if examples is None or not snapshot.state.model_is_current():
        return {}
    data, struck = snapshot.segmenter.training_data(), snapshot.legend.struck
    tiles = dict(zip(data.corpus.keys, data.tiles, strict=True))
    found: dict[int, list[TopicExample]] = {}
    for id in dict.fromkeys(examples.ids.tolist()):
        if tile := tiles.get(document_key(id)):
            own = np.flatnonzero(examples.ids == id)
            example = TopicExample(id, Patch(tile, tuple(examples.rows[own].tolist())), id in struck)
            found.setdefault(int(examples.topics[own[0]]), []).append(example)
    return found
