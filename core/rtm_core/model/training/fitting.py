"""One fit, from sampled documents to a model."""

from collections.abc import Collection, Sequence

import numpy as np

from rtm_core.errors import RtmError
from rtm_core.limits import MAX_TOPICS
from rtm_core.model.categories import Categories
from rtm_core.model.corpus import Corpus, Supervision
from rtm_core.model.discovery.clusters import free_ids
from rtm_core.model.origins import Origins
from rtm_core.model.parameters import APPEARANCES
from rtm_core.model.recipe import recipe_for
from rtm_core.model.sampling import Part
from rtm_core.model.topic_model import TopicModel
from rtm_core.model.training.em import run_em
from rtm_core.model.training.training_set import compose
from rtm_core.model.training.validation import choose
from rtm_core.progress import Progress
from rtm_core.settings import ModelSettings


def topics_for(candidates: Collection[int], origins: Origins, supervision: Supervision) -> dict[int, int]:
    """The topics that have something to learn from, with one for each painted class: their class, or 0."""
    painted, names = supervision.painted, supervision.names
    found = set(origins.discovery.topics if origins.discovery else ())
    found |= set(origins.inherited.topics.tolist() if origins.inherited else ())
    topics = {t: names.get(t, 0) for t in candidates if t in found or names.get(t) in painted}
    topics |= zip(free_ids(candidates), sorted(set(painted) - set(topics.values())), strict=False)
    if not topics or (painted and len({owner or -topic for topic, owner in topics.items()}) < 2):
        raise RtmError("A second class is needed: paint strokes of another class, such as the background.")
    if len(topics) > MAX_TOPICS:
        raise RtmError(f"That would make {len(topics)} topics; the limit is {MAX_TOPICS}. Merge some first.")
    return dict(sorted(topics.items()))


def fit(
    corpus: Corpus,
    parts: Sequence[Part],
    origins: Origins,
    topics: dict[int, int],
    supervision: Supervision,
    settings: ModelSettings,
    progress: Progress,
) -> TopicModel:
    """`topics` comes from `topics_for`."""
    recipe, rng = recipe_for(settings, corpus.photos), np.random.default_rng(settings.seed)
    if origins.discovery and recipe.anchored_rounds:
        recipe = recipe.model_copy(update={"rounds": recipe.anchored_rounds})
    space, examples = origins.space, compose(parts, origins, topics, supervision, recipe)
    said = [supervision.categories.get(part.document) for part in parts]
    categories = tuple(sorted({category for category in said if category}))
    prior_rows = np.full(len(examples.dense), -1)
    prior_rows[: len(parts)] = [1 + categories.index(category) if category else 0 for category in said]
    images = np.array([corpus.images[part.document] for part in parts])
    kernel = APPEARANCES[recipe.appearance].first_kernel(space, corpus.tiled)
    choices = choose(examples, images, kernel, recipe, not corpus.tiled, rng)
    parameters, posterior, history = run_em(examples, space, prior_rows, recipe, choices, rng, progress)
    classifier = None
    if len(categories) > 1:
        generative, evidence = not parameters.appearance.logits, any(recipe.evidence_weights)
        classifier = Categories.fit(categories, posterior, prior_rows, generative, evidence)
    names = {topic: owner for topic, owner in topics.items() if owner}
    return TopicModel(
        topics=tuple(topics),
        classes=names,
        settings=settings,
        trained=False,
        history=history,
        parameters=parameters,
        classifier=classifier,
        discovery=origins.discovery,
        examples=origins.examples,
        inherited=origins.inherited,
    )
