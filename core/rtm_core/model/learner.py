"""Discovery, training and topic edits: every way to a new model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from threading import RLock

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.model.corpus import Corpus, Supervision
from rtm_core.model.discovery.clusters import Discovery, free_ids
from rtm_core.model.discovery.pool import UnlabelledPool
from rtm_core.model.recipe import recipe_for
from rtm_core.model.sampling import Sampler
from rtm_core.model.space import Space
from rtm_core.model.topic_model import TopicModel
from rtm_core.model.training.fitting import fit, topics_for
from rtm_core.model.training.holdout import held_out
from rtm_core.progress import Progress, silent
from rtm_core.settings import ModelSettings

_TOPICS_PER_CATEGORY = 5
_MOST_CATEGORY_TOPICS = 60


class Learner:
    """Each result depends only on the arguments; what is kept between calls just saves time."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._pool, self._sampler = UnlabelledPool(), Sampler()

    def discover(self, corpus: Corpus, settings: ModelSettings, progress: Progress = silent) -> TopicModel:
        with self._lock:
            discovery = self._pool.discovery(corpus, settings, settings.topics, progress)
            space = self._pool.space(corpus, settings)
        return self._fit(corpus, space, discovery, discovery.topics, Supervision(), settings, progress)

    def discover_rest(
        self,
        corpus: Corpus,
        model: TopicModel,
        supervision: Supervision,
        settings: ModelSettings,
        progress: Progress = silent,
    ) -> TopicModel:
        """Replace the unnamed topics by new ones, found among the regions that they held."""
        space, named = model.parameters.space, [topic for topic in model.topics if topic in supervision.names]
        with self._lock:
            pool = self._pool.pool(corpus, space, model.settings, progress)
        columns = model.parameters.appearance.scores(pool).argmax(1)
        rest = np.flatnonzero(~np.isin(model.topics, named)[columns])
        if not len(rest):
            raise RtmError("Everything has a name already. Clear a topic's name to look within it.")
        found = Discovery.find(pool.take(rest), space, np.random.default_rng(settings.seed))
        found = found.with_topics(settings.topics, model.topics)
        discovery = model.discovery.with_rest(named, found) if model.discovery else found
        return self._refit(corpus, model, discovery, [*named, *found.topics], supervision, progress)

    def train(
        self,
        corpus: Corpus,
        model: TopicModel | None,
        supervision: Supervision,
        settings: ModelSettings,
        progress: Progress = silent,
    ) -> TopicModel:
        """Learn from labels, names and categories. A painted class that has no topic gets one."""
        categories = 0 if supervision.votes else len(set(supervision.categories.values()))
        if categories == 1:
            raise RtmError("Every image with a category has the same one. Give some a second category.")
        discovery = model.discovery if model else None
        if model and discovery:
            if recipe_for(settings).vocabularies != model.parameters.recipe.vocabularies:
                raise RtmError("These topics come from another kind of model. Discover again, then train.")
            space = model.parameters.space
        else:
            count = settings.topics or min(_TOPICS_PER_CATEGORY * categories, _MOST_CATEGORY_TOPICS)
            with self._lock:
                space = self._pool.space(corpus, settings)
                discovery = self._pool.discovery(corpus, settings, count, progress) if categories else None
        topics = [*(model.topics if model else ()), *(discovery.topics if discovery else ())]
        fitted = self._fit(corpus, space, discovery, topics, supervision, settings, progress)
        return replace(fitted, trained=True)

    def merge(
        self,
        corpus: Corpus,
        model: TopicModel,
        supervision: Supervision,
        topics: Sequence[int],
        progress: Progress = silent,
    ) -> TopicModel:
        """Join topics under the id of the first that has a name, or else of the first."""
        into = next((topic for topic in topics if topic in supervision.names), topics[0])
        left = [topic for topic in model.topics if topic == into or topic not in topics]
        discovery = _discovery_of(model).merged(topics, into)
        return self._refit(corpus, model, discovery, left, supervision, progress)

    def split(
        self,
        corpus: Corpus,
        model: TopicModel,
        supervision: Supervision,
        topic: int,
        progress: Progress = silent,
    ) -> TopicModel:
        discovery = _discovery_of(model).split(topic, next(free_ids(model.topics)))
        return self._regroup(corpus, model, discovery, supervision, progress)

    def recount(
        self,
        corpus: Corpus,
        model: TopicModel,
        supervision: Supervision,
        count: int,
        progress: Progress = silent,
    ) -> TopicModel:
        old = _discovery_of(model)
        painted_only = len(model.topics) - len(old.topics)
        discovery = old.recounted(max(count - painted_only, 1), model.topics)
        model = replace(model, settings=model.settings.model_copy(update={"topics": count}))
        return self._regroup(corpus, model, discovery, supervision, progress)

    def held_out(
        self, corpus: Corpus, supervision: Supervision, settings: ModelSettings, progress: Progress = silent
    ) -> tuple[tuple[int, ...], Array]:
        """See `holdout.held_out`. It uses a learner of its own, so as not to hold up a retrain."""
        own = Learner()
        return held_out(corpus, supervision, lambda rest: own.train(corpus, None, rest, settings), progress)

    def _regroup(
        self,
        corpus: Corpus,
        model: TopicModel,
        discovery: Discovery,
        supervision: Supervision,
        progress: Progress,
    ) -> TopicModel:
        """Refit with the clusters under other owners. A new topic takes the class of its main source."""
        old, names = _discovery_of(model), dict(supervision.names)
        for topic in set(discovery.topics) - set(old.topics):
            own = discovery.owners == topic
            if (parent := int(np.bincount(old.owners[own], old.masses[own]).argmax())) in names:
                names[topic] = names[parent]
        topics = [*discovery.topics, *(set(model.topics) - set(old.topics))]
        return self._refit(corpus, model, discovery, topics, replace(supervision, names=names), progress)

    def _refit(
        self,
        corpus: Corpus,
        model: TopicModel,
        discovery: Discovery,
        topics: list[int],
        supervision: Supervision,
        progress: Progress,
    ) -> TopicModel:
        """Labels count only if they did before: an edit of the topics is not a retrain."""
        known = supervision if model.trained else Supervision(names=supervision.names)
        fitted = self._fit(corpus, model.parameters.space, discovery, topics, known, model.settings, progress)
        return replace(fitted, trained=model.trained)

    def _fit(
        self,
        corpus: Corpus,
        space: Space,
        discovery: Discovery | None,
        candidates: Collection[int],
        supervision: Supervision,
        settings: ModelSettings,
        progress: Progress,
    ) -> TopicModel:
        topics = topics_for(candidates, discovery, supervision)
        with self._lock:
            if settings.image_groups > 1 and not supervision.categories:
                groups = self._pool.image_groups(corpus, space, settings, progress)
                supervision = replace(supervision, categories=groups)
            parts = self._sampler.draw(
                corpus, space, supervision, recipe_for(settings), settings.seed, progress
            )
        return fit(corpus, parts, space, discovery, topics, supervision, settings, progress)


def _discovery_of(model: TopicModel) -> Discovery:
    if model.discovery is None:
        raise RtmError("These topics come from strokes alone. Discover topics first, or edit the classes.")
    return model.discovery
