"""Discovery, training and topic edits: every way to a new model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from threading import RLock

import numpy as np

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.limits import MAX_TOPICS
from rtm_core.model.batch import Batch
from rtm_core.model.categories import Categories
from rtm_core.model.corpus import Corpus, Supervision
from rtm_core.model.discovery import Discovery, free_ids
from rtm_core.model.em import run_em
from rtm_core.model.groups import group_images
from rtm_core.model.kernels import GAUSSIAN_WEIGHTS, INTERSECTION_WEIGHTS, Kernel
from rtm_core.model.lesson import compose
from rtm_core.model.numerics import spread
from rtm_core.model.recipe import recipe_for
from rtm_core.model.sampling import Part, Sampler
from rtm_core.model.space import Space
from rtm_core.model.topic_model import TopicModel
from rtm_core.model.validation import choose
from rtm_core.progress import Progress, silent
from rtm_core.settings import ModelSettings

_SURVEY = {"pool_documents": 1000, "pool_regions": 30_000}
"""Discovery looks at far more of the collection than a retrain does."""
_SPACE_DOCUMENTS = 48
_TOPICS_PER_CATEGORY = 5
_FOLDS = 4


class Learner:
    """Each result depends only on the arguments; what is kept between calls just saves time."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._survey, self._lessons = Sampler(), Sampler()
        self._spaces: dict[tuple[object, ...], Space] = {}

    def discover(self, corpus: Corpus, settings: ModelSettings, progress: Progress = silent) -> TopicModel:
        space, discovery = self._find(corpus, settings, settings.topics, progress)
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
        pool = self._pool(corpus, space, model.settings, progress)
        rest = np.flatnonzero(
            ~np.isin(model.topics, named)[model.parameters.appearance.scores(pool).argmax(1)]
        )
        if not len(rest):
            raise RtmError("Everything has a name already. Clear a topic's name to look within it.")
        found = Discovery.find(
            pool.loose(rest), space, settings.topics, np.random.default_rng(settings.seed), model.topics
        )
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
        if len(set(supervision.categories.values())) == 1 and not supervision.votes:
            raise RtmError(
                "Every image with a category has the same one. Give some images a second category."
            )
        discovery, vocabularies = model.discovery if model else None, recipe_for(settings).vocabularies
        if model and discovery:
            if vocabularies != model.parameters.recipe.vocabularies:
                raise RtmError(
                    "These topics were found with another kind of model. Discover again, then train."
                )
            space = model.parameters.space
        elif supervision.categories and not supervision.votes:
            count = settings.topics or min(
                _TOPICS_PER_CATEGORY * len(set(supervision.categories.values())), 60
            )
            space, discovery = self._find(corpus, settings, count, progress)
        else:
            space = self._space(corpus, settings)
        topics = [*(model.topics if model else ()), *(discovery.topics if discovery else ())]
        return self._fit(corpus, space, discovery, topics, supervision, settings, progress)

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
        return self._refit(
            corpus, model, _discovery_of(model).merged(topics, into), left, supervision, progress
        )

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
        """Class ids, and painted pixels by true class and by the class predicted without that image's labels."""
        votes = {document: own for document, own in supervision.votes.items() if len(own.regions)}
        images, classes = sorted({corpus.images[document] for document in votes}), _painted(supervision)
        if len(images) < 2 or len(classes) < 2:
            raise RtmError("An estimate needs two classes, and strokes on at least two images.")
        confusion, learner = np.zeros((len(classes), len(classes)), np.int64), Learner()
        for fold in range(folds := min(_FOLDS, len(images))):
            progress("Holding strokes out", fold, folds)
            tested = [document for document in votes if corpus.images[document] in images[fold::folds]]
            rest = Supervision({d: own for d, own in votes.items() if d not in tested}, supervision.complete)
            known = _painted(rest)
            model = learner.train(corpus, None, rest, settings) if len(known) > 1 else None
            lookup = np.searchsorted(
                classes, [model.classes[topic] for topic in model.topics] if model else known
            )
            for document, table in zip(tested, corpus.load(tested), strict=True):
                own = votes[document]
                columns = model.infer(table).probabilities.argmax(1)[own.regions] if model else 0
                np.add.at(confusion, (np.searchsorted(classes, own.classes), lookup[columns]), own.pixels)
                progress("Holding strokes out", fold, folds)
        return tuple(classes), confusion

    def _space(self, corpus: Corpus, settings: ModelSettings) -> Space:
        if not len(corpus):
            raise RtmError("The project has no images. Add some first.")
        documents = spread(len(corpus), _SPACE_DOCUMENTS).tolist()
        vocabularies = recipe_for(settings).vocabularies
        key = (vocabularies, *(corpus.keys[document] for document in documents))
        with self._lock:
            if key not in self._spaces:
                self._spaces = {key: Space.fit(corpus.load(documents), len(documents), vocabularies)}
            return self._spaces[key]

    def _surveyed(
        self, corpus: Corpus, space: Space, settings: ModelSettings, progress: Progress
    ) -> list[Part]:
        recipe = recipe_for(settings).model_copy(update=_SURVEY)
        with self._lock:
            return self._survey.draw(corpus, space, Supervision(), recipe, settings.seed, progress)

    def _pool(self, corpus: Corpus, space: Space, settings: ModelSettings, progress: Progress) -> Batch:
        return Batch.join([part.batch for part in self._surveyed(corpus, space, settings, progress)])

    def _image_groups(
        self, corpus: Corpus, space: Space, settings: ModelSettings, progress: Progress
    ) -> dict[int, str]:
        parts = self._surveyed(corpus, space, settings, progress)
        names = group_images(np.vstack([part.batch.images for part in parts]), settings.image_groups)
        return {part.document: name for part, name in zip(parts, names, strict=True)}

    def _find(
        self, corpus: Corpus, settings: ModelSettings, count: int, progress: Progress
    ) -> tuple[Space, Discovery]:
        space = self._space(corpus, settings)
        pool = self._pool(corpus, space, settings, progress)
        progress("Finding topics", 0, 0)
        return space, Discovery.find(pool, space, count, np.random.default_rng(settings.seed))

    def _regroup(
        self,
        corpus: Corpus,
        model: TopicModel,
        discovery: Discovery,
        supervision: Supervision,
        progress: Progress,
    ) -> TopicModel:
        """Refit with the clusters under other owners. A new topic takes the class of the one it mostly came from."""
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
        topics, names = _topics_for(candidates, discovery, supervision)
        trained = bool(supervision.votes or supervision.names or supervision.categories)
        if settings.image_groups > 1 and not supervision.categories:
            supervision = replace(
                supervision, categories=self._image_groups(corpus, space, settings, progress)
            )
        recipe, rng = recipe_for(settings), np.random.default_rng(settings.seed)
        with self._lock:
            parts = self._lessons.draw(corpus, space, supervision, recipe, settings.seed, progress)
        lesson = compose(
            parts, discovery, np.array(topics), np.array([names.get(t, 0) for t in topics]), recipe
        )
        said = [supervision.categories.get(part.document) for part in parts]
        categories = tuple(sorted({category for category in said if category}))
        groups = np.array([1 + categories.index(c) if c else 0 for c in said] + [-1] * bool(lesson.anchors))
        intersection = recipe.appearance == "intersection"
        weights = (
            INTERSECTION_WEIGHTS
            if intersection
            else GAUSSIAN_WEIGHTS | ({"relative": 0} if corpus.tiled else {})
        )
        images = np.array([corpus.images[part.document] for part in parts])
        choices = choose(lesson, images, Kernel(space, weights, intersection), recipe, not corpus.tiled, rng)
        parameters, posterior, history = run_em(lesson, groups, recipe, choices, rng, progress)
        classifier = None
        if len(categories) > 1:
            evidence = any(recipe.evidence_weights)
            classifier = Categories.fit(
                categories, posterior, groups, recipe.appearance != "gaussian", evidence
            )
        return TopicModel(tuple(topics), names, settings, trained, history, parameters, discovery, classifier)


def _painted(supervision: Supervision) -> list[int]:
    return sorted(
        {painted for votes in supervision.votes.values() for painted in np.unique(votes.classes).tolist()}
    )


def _topics_for(
    candidates: Collection[int], discovery: Discovery | None, supervision: Supervision
) -> tuple[list[int], dict[int, int]]:
    """The topics that have something to learn from, with one for each painted class, and their classes."""
    painted, found = _painted(supervision), discovery.topics if discovery else []
    topics = {topic for topic in candidates if topic in found or supervision.names.get(topic) in painted}
    names = {topic: supervision.names[topic] for topic in sorted(topics) if topic in supervision.names}
    names |= zip(free_ids(candidates), sorted(set(painted) - set(names.values())), strict=False)
    topics |= set(names)
    if not topics or (painted and len({names.get(topic, -topic) for topic in topics}) < 2):
        raise RtmError(
            "A second class is needed: paint some strokes of another class, such as the background."
        )
    if len(topics) > MAX_TOPICS:
        raise RtmError(f"That would make {len(topics)} topics; the limit is {MAX_TOPICS}. Merge some first.")
    return sorted(topics), names


def _discovery_of(model: TopicModel) -> Discovery:
    if model.discovery is None:
        raise RtmError("These topics come from strokes alone. Discover topics first, or edit the classes.")
    return model.discovery
