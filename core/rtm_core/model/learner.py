"""Discovery, training and topic edits: every way to a new model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from threading import RLock

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.model.batch import Batch
from rtm_core.model.corpus import Corpus, Supervision
from rtm_core.model.discovery.clusters import Discovery, free_ids
from rtm_core.model.discovery.examples import Examples, document_key, pick_examples
from rtm_core.model.discovery.pool import UnlabelledPool
from rtm_core.model.origins import Inherited, Origins
from rtm_core.model.recipe import recipe_for
from rtm_core.model.sampling import Sampler
from rtm_core.model.space import Space
from rtm_core.model.topic_model import TopicModel
from rtm_core.model.training.fitting import fit, topics_for
from rtm_core.model.training.holdout import held_out
from rtm_core.numerics import spread
from rtm_core.progress import Progress, silent
from rtm_core.settings import ModelSettings

_TOPICS_PER_CATEGORY = 5
_MOST_CATEGORY_TOPICS = 60
_INHERITED_REGIONS = 600


class Learner:
    """Each result depends only on the arguments; what is kept between calls just saves time."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._pool, self._sampler = UnlabelledPool(), Sampler()

    def space(self, corpus: Corpus, settings: ModelSettings) -> Space:
        """The coordinates that a new model of this corpus would have."""
        with self._lock:
            return self._pool.space(corpus, settings)

    def discover(self, corpus: Corpus, settings: ModelSettings, progress: Progress = silent) -> TopicModel:
        with self._lock:
            discovery = self._pool.discovery(corpus, settings, settings.topics, progress)
            space = self._pool.space(corpus, settings)
        origins = Origins(space, discovery)
        while True:
            model = self._fit(corpus, origins, discovery.topics, Supervision(), settings, progress)
            model = self._with_examples(corpus, model, progress)
            if settings.topics or not (empty := _empty_topics(corpus, model)):
                return model
            discovery = discovery.without(empty)
            origins = Origins(space, discovery)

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
        if model and (model.discovery or model.inherited):
            if recipe_for(settings).vocabularies != model.parameters.recipe.vocabularies:
                raise RtmError("These topics come from another kind of model. Discover again, then train.")
            origins = _origins_of(self._with_present_examples(corpus, model, progress))
        else:
            count = settings.topics or min(_TOPICS_PER_CATEGORY * categories, _MOST_CATEGORY_TOPICS)
            with self._lock:
                space = self._pool.space(corpus, settings)
                discovery = self._pool.discovery(corpus, settings, count, progress) if categories else None
            origins = Origins(space, discovery)
        topics = [*(model.topics if model else ()), *(origins.discovery.topics if origins.discovery else ())]
        return replace(self._fit(corpus, origins, topics, supervision, settings, progress), trained=True)

    def adopt(self, corpus: Corpus, model: TopicModel, progress: Progress = silent) -> TopicModel:
        """Another project's model, with what it needs to keep its knowledge when it is trained here."""
        parameters = model.parameters
        with self._lock:
            parts = self._sampler.draw(
                corpus, parameters.space, Supervision(), parameters.recipe, 0, progress
            )
        here = Batch.join([part.batch for part in parts])
        there = parameters.appearance.remembered() or here.loose(np.arange(0))
        regions = Batch.join([each.loose(spread(len(each), _INHERITED_REGIONS)) for each in (here, there)])
        topics = np.array(model.topics)[parameters.appearance.scores(regions).argmax(1)]
        return replace(model, inherited=Inherited(regions.loose(np.arange(len(regions))), topics))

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
        if inherited := model.inherited:
            joined = np.where(np.isin(inherited.topics, topics), into, inherited.topics)
            model = replace(model, inherited=replace(inherited, topics=joined))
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
        known = (
            supervision if model.trained else Supervision(names=supervision.names, struck=supervision.struck)
        )
        same = discovery.unchanged_from(model.discovery) if model.discovery else []
        examples = model.examples and model.examples.take(np.isin(model.examples.topics, same))
        origins = Origins(model.parameters.space, discovery, examples, model.inherited)
        fitted = self._fit(corpus, origins, topics, known, model.settings, progress)
        return replace(self._with_examples(corpus, fitted, progress), trained=model.trained)

    def _with_present_examples(self, corpus: Corpus, model: TopicModel, progress: Progress) -> TopicModel:
        """Examples whose image has gone or changed cannot be seen, so they go too, unless inherited."""
        if model.examples:
            keys = set(corpus.keys)
            present = np.array([document_key(id) in keys for id in model.examples.ids.tolist()], bool)
            if model.inherited or present.all():
                return model
            model = replace(model, examples=model.examples.take(present))
        return self._with_examples(corpus, model, progress)

    def _with_examples(self, corpus: Corpus, model: TopicModel, progress: Progress) -> TopicModel:
        """Give examples to the discovered topics that have none."""
        lacking = set(model.discovery.topics if model.discovery else ())
        lacking -= set(model.examples.topics.tolist() if model.examples else ())
        if not lacking:
            return model
        with self._lock:
            parts = self._pool.parts(corpus, model.parameters.space, model.settings, progress)
        rng = np.random.default_rng(model.settings.seed)
        new = pick_examples(corpus, parts, model.parameters, model.topics, lacking, rng)
        return replace(model, examples=Examples.join([model.examples, new]) if model.examples else new)

    def _fit(
        self,
        corpus: Corpus,
        origins: Origins,
        candidates: Collection[int],
        supervision: Supervision,
        settings: ModelSettings,
        progress: Progress,
    ) -> TopicModel:
        space, topics = origins.space, topics_for(candidates, origins, supervision)
        with self._lock:
            if settings.image_groups > 1 and not supervision.categories:
                groups = self._pool.image_groups(corpus, space, settings, progress)
                supervision = replace(supervision, categories=groups)
            parts = self._sampler.draw(
                corpus, space, supervision, recipe_for(settings), settings.seed, progress
            )
        return fit(corpus, parts, origins, topics, supervision, settings, progress)


def _empty_topics(corpus: Corpus, model: TopicModel) -> set[int]:
    """The topics that win no region, even in the documents of their own examples."""
    assert model.examples is not None
    numbers, empty = {key: number for number, key in enumerate(corpus.keys)}, set(model.topics)
    for topic, id in dict.fromkeys(
        zip(model.examples.topics.tolist(), model.examples.ids.tolist(), strict=True)
    ):
        if topic in empty:
            (table,) = corpus.load([numbers[document_key(id)]])
            empty -= set(np.take(model.topics, model.infer(table).probabilities.argmax(1)).tolist())
    return empty


def _origins_of(model: TopicModel) -> Origins:
    return Origins(model.parameters.space, model.discovery, model.examples, model.inherited)


def _discovery_of(model: TopicModel) -> Discovery:
    if model.discovery is None:
        raise RtmError("These topics come from strokes alone. Discover topics first, or edit the classes.")
    return model.discovery
