"""An estimate of accuracy, from strokes that the model was not shown."""

from collections.abc import Callable

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.model.corpus import Corpus, Supervision
from rtm_core.model.topic_model import TopicModel
from rtm_core.progress import Progress

_FOLDS = 4
_STAGE = "Holding strokes out"


def held_out(
    corpus: Corpus, supervision: Supervision, train: Callable[[Supervision], TopicModel], progress: Progress
) -> tuple[tuple[int, ...], Array]:
    """Class ids, and painted pixels by true class and by the one predicted without that image's labels."""
    votes = {document: own for document, own in supervision.votes.items() if len(own.regions)}
    images, classes = sorted({corpus.images[document] for document in votes}), supervision.painted
    if len(images) < 2 or len(classes) < 2:
        raise RtmError("An estimate needs two classes, and strokes on at least two images.")
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    for fold in range(folds := min(_FOLDS, len(images))):
        progress(_STAGE, fold, folds)
        tested = [document for document in votes if corpus.images[document] in images[fold::folds]]
        rest = Supervision({d: own for d, own in votes.items() if d not in tested}, supervision.complete)
        model = train(rest) if len(rest.painted) > 1 else None
        lookup = np.searchsorted(classes, [model.classes[t] for t in model.topics] if model else rest.painted)
        for document, table in zip(tested, corpus.load(tested), strict=True):
            own = votes[document]
            columns = model.infer(table).probabilities.argmax(1)[own.regions] if model else 0
            np.add.at(confusion, (np.searchsorted(classes, own.classes), lookup[columns]), own.pixels)
            progress(_STAGE, fold, folds)
    return tuple(classes), confusion
