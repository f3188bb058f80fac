"""The papers' models, from pixels to masks and categories."""

import numpy as np
import pytest

from rtm_core.features.extractor import Extractor
from rtm_core.model.corpus import Corpus, Supervision, Votes
from rtm_core.model.learner import Learner
from rtm_core.model.topic_model import TopicModel
from rtm_core.settings import FeatureSettings, ModelSettings

SIDE = 64
ROWS, COLUMNS = np.indices((SIDE, SIDE))
COLOURS = np.array([[0, 0, 0], [0.7, 0.3, 0.3], [0.3, 0.6, 0.3], [0.3, 0.35, 0.7]])
WAVES = np.array([0 * ROWS, np.sin(ROWS), np.sin(COLUMNS), np.sin(ROWS) * np.sin(COLUMNS)])
LAYOUTS = [(1, 2), (2, 3), (3, 1), (2, 1), (3, 2), (1, 3)] * 2
TRUTHS = [np.where(24 + index > COLUMNS, *layout) for index, layout in enumerate(LAYOUTS)]
MODELS = [
    {"preset": "paper"},
    {"preset": "paper", "multinomial": True},
    {"preset": "paper", "context": False, "hard_labels": True},
    {"multinomial": True},
    {"model": "spatial-ltm"},
    {"model": "mrf-lda"},
    {"model": "lda"},
]


def picture(truth, seed):
    grain = np.random.default_rng(seed).normal(0, 0.02, (SIDE, SIDE, 3))
    return (COLOURS[truth] + 0.1 * WAVES[truth, ROWS, COLUMNS, None] + grain).astype(np.float32)


def prepare(pictures, features, scores=None):
    extractor = Extractor.fit(
        FeatureSettings(features=features, words=60), [own.copy for own in pictures[:6]]
    )
    return [extractor.prepare(own, scores and scores[index]) for index, own in enumerate(pictures)]


@pytest.fixture(scope="module", params=["classic", "paper"])
def prepared(request):
    return prepare([picture(truth, seed) for seed, truth in enumerate(TRUTHS)], request.param)


def corpus(prepared):
    numbers = tuple(range(len(prepared)))
    return Corpus(tuple(map(str, numbers)), numbers, lambda wanted: [prepared[i].table for i in wanted])


def maps(model, prepared):
    restored = TopicModel.from_arrays(model.to_arrays())
    return np.array([restored.topic_map(own, restored.infer(own.table)) for own in prepared])


def accuracy_from_masks(prepared, settings):
    votes = {index: Votes.count(prepared[index].regions, TRUTHS[index]) for index in range(6)}
    model = Learner().train(corpus(prepared[:6]), None, Supervision(votes), ModelSettings(**settings))
    return np.mean(np.vectorize(model.classes.get)(maps(model, prepared[6:8])) == TRUTHS[6:8])


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_each_model_learns_planted_classes(prepared, settings):
    assert accuracy_from_masks(prepared, settings) > 0.88


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_each_model_discovers_planted_topics(prepared, settings):
    found = maps(Learner().discover(corpus(prepared[:6]), ModelSettings(topics=3, **settings)), prepared[6:9])
    counts = np.array([np.bincount(found[np.equal(TRUTHS[6:9], own)], minlength=4) for own in (1, 2, 3)])
    assert sorted(counts.argmax(1)) == [1, 2, 3]
    assert counts.max(1).sum() > 0.8 * counts.sum()


@pytest.mark.parametrize(("features", "preset"), [("classic", "default"), ("paper", "paper")])
def test_score_maps_separate_classes_that_look_the_same(features, preset):
    pictures = [picture(np.full((SIDE, SIDE), 2), 0)] * 8
    scores = [np.eye(4, dtype=np.float32)[truth] for truth in TRUTHS]
    assert accuracy_from_masks(prepare(pictures, features, scores), {"preset": preset}) > 0.8
    assert accuracy_from_masks(prepare(pictures, features), {"preset": preset}) < 0.7


@pytest.mark.parametrize("model", ["rtm", "spatial-ltm"])
def test_categories_are_predicted_for_new_images(prepared, model):
    names = [str(sorted(layout)) for layout in LAYOUTS]
    given = Supervision(categories=dict(enumerate(names[:6])))
    fitted = Learner().train(corpus(prepared[:6]), None, given, ModelSettings(model=model, topics=3))
    restored = TopicModel.from_arrays(fitted.to_arrays())
    assert [restored.infer(own.table).category for own in prepared[6:]] == names[6:]


def test_images_are_grouped_without_labels(prepared):
    twice = prepared[:3] + prepared[6:9]
    model = Learner().discover(corpus(twice), ModelSettings(topics=3, image_groups=3))
    groups = [model.infer(own.table).category for own in twice]
    assert not model.trained
    assert sorted(groups[:3]) == ["group 1", "group 2", "group 3"]
    assert groups[3:] == groups[:3]
