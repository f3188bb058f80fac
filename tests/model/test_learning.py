"""Planted answers, recovered."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from planted import bands, classes_of, collection, corpus_of, table, topics_of, votes
from rtm_core import RtmError
from rtm_core.model.corpus import Supervision
from rtm_core.model.learner import Learner
from rtm_core.model.topic_model import TopicModel
from rtm_core.settings import ModelSettings

MODELS = [
    {},
    {"context": False},
    {"multinomial": True},
    {"preset": "paper"},
    {"model": "spatial-ltm"},
    {"model": "mrf-lda"},
    {"model": "lda"},
]


@pytest.fixture(scope="module")
def planted():
    corpus, tables, truths = collection()
    return corpus, tables, np.concatenate(truths)


@pytest.fixture(scope="module")
def found(planted):
    return Learner().discover(planted[0], ModelSettings(topics=4))


def strokes(truth, topics, count=5):
    regions = np.concatenate([np.flatnonzero(truth[:144] == topic)[:count] for topic in topics])
    return {0: votes(regions, truth[regions] + 1)}


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_planted_topics_are_recovered_and_survive_saving(planted, settings):
    corpus, tables, truth = planted
    model = Learner().discover(corpus, ModelSettings(topics=4, **settings))
    assert model.topics == (1, 2, 3, 4)
    assert adjusted_rand_score(truth, topics_of(model, tables)) > 0.95
    loaded = TopicModel.from_arrays(model.to_arrays())
    np.testing.assert_array_equal(loaded.infer(tables[0]).probabilities, model.infer(tables[0]).probabilities)


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_strokes_alone_label_every_region(planted, settings):
    corpus, tables, truth = planted
    model = Learner().train(corpus, None, Supervision(strokes(truth, range(4))), ModelSettings(**settings))
    assert (classes_of(model, tables) == truth + 1).mean() > 0.95


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_planted_context_matrix_is_recovered(preset):
    """Each image is a chequerboard of two topics, so every neighbour is of the partner topic."""
    rng, board = np.random.default_rng(0), np.indices((12, 12)).sum(0).ravel() % 2
    truths = [board + 2 * (index % 2) for index in range(6)]
    corpus = corpus_of([table(truth, rng) for truth in truths])
    painted = {index: votes(np.arange(8), truths[index][:8] + 1) for index in range(2)}
    model = Learner().train(corpus, None, Supervision(painted), ModelSettings(preset=preset))
    np.testing.assert_allclose(model.context, np.eye(4)[[1, 0, 3, 2]], atol=0.05)


def test_discovery_learns_which_topics_touch(planted, found):
    _, tables, truth = planted
    model = found
    columns = [np.bincount(topics_of(model, tables)[truth == topic]).argmax() - 1 for topic in range(4)]
    context = model.context[np.ix_(columns, columns)]
    apart = np.abs(np.subtract.outer(range(4), range(4)))
    np.testing.assert_allclose(context.sum(0), 1, atol=1e-4)
    assert context[apart == 1].min() > 10 * context[apart > 1].max()
    assert (context.argmax(0) == range(4)).all()


def test_terms_add_up_to_the_probabilities(planted, found):
    inference = found.infer(planted[1][0])
    odds = np.exp(sum(inference.terms.values()).astype(np.float64))
    np.testing.assert_allclose(odds / odds.sum(1, keepdims=True), inference.probabilities, atol=1e-4)


def test_the_bound_ranks_a_clean_image_over_a_noisy_one(found):
    rng = np.random.default_rng(1)
    truth = bands(rng)
    assert found.infer(table(truth, rng, 0.2)).bound > found.infer(table(truth, rng, 1.5)).bound


def test_a_new_class_takes_its_part_of_a_topic_on_unpainted_images(planted):
    corpus, tables, truth = planted
    learner = Learner()
    model = learner.discover(corpus, ModelSettings(topics=2))
    before = topics_of(model, tables)
    shared = next(t for t in range(4) if (truth[before == before[truth == t][0]] != t).mean() > 0.3)
    model = learner.train(corpus, model, Supervision(strokes(truth, [shared])), ModelSettings())
    painted = classes_of(model, tables)[144:] == shared + 1
    assert (painted == (truth[144:] == shared)).mean() > 0.95


def test_strokes_of_every_class_leave_no_unnamed_twin(planted, found):
    corpus, tables, truth = planted
    model = Learner().train(corpus, found, Supervision(strokes(truth, range(4), 3)), ModelSettings())
    assert (classes_of(model, tables) == truth + 1).mean() > 0.98


def test_retraining_keeps_named_topics_in_place(planted, found):
    corpus, tables, truth = planted
    before = topics_of(found, tables)
    names = {int(before[truth == topic][0]): topic + 1 for topic in range(3)}
    model = Learner().train(corpus, found, Supervision(strokes(truth, [0]), names=names), ModelSettings())
    assert model.classes == names
    assert (topics_of(model, tables) == before).mean() > 0.98


def test_soft_labels_survive_wrong_strokes_better_than_hard_ones():
    corpus, tables, truths = collection(noise=0.5)
    rng, painted = np.random.default_rng(0), {}
    for document in range(3):
        regions = np.sort(rng.choice(144, 30, replace=False))
        wrong = rng.random(30) < 0.35
        painted[document] = votes(regions, (truths[document][regions] + wrong) % 4 + 1)

    def belief_in_the_truth(hard):
        model = Learner().train(corpus, None, Supervision(painted), ModelSettings(hard_labels=hard))
        guided = [model.infer(tables[d], painted[d]).probabilities.argmax(1) == truths[d] for d in painted]
        return np.mean(guided), (classes_of(model, tables) == np.concatenate(truths) + 1).mean()

    soft, hard = belief_in_the_truth(False), belief_in_the_truth(True)
    assert soft[0] > hard[0]
    assert soft[1] >= hard[1]


def test_location_is_used_only_where_it_helps():
    rng = np.random.default_rng(0)

    def trained(orders):
        truths = [bands(rng, order) for order in orders]
        corpus = corpus_of([table(truth, rng, noise=2.0) for truth in truths])
        masks = {index: votes(np.arange(144), truth + 1) for index, truth in enumerate(truths)}
        return Learner().train(corpus, None, Supervision(masks), ModelSettings())

    assert trained([(0, 1, 2, 3)] * 12).parameters.location.size
    assert not trained([np.roll((0, 1, 2, 3), turn) for turn in range(12)]).parameters.location.size


def test_one_class_is_refused(planted):
    with pytest.raises(RtmError, match="second class"):
        Learner().train(planted[0], None, Supervision(strokes(planted[2], [0])), ModelSettings())


def test_split_undoes_merge_and_inherits_the_class(planted, found):
    corpus, tables, truth = planted
    learner, named = Learner(), Supervision(names={2: 7})
    merged = learner.merge(corpus, found, named, [1, 2])
    assert merged.topics == (2, 3, 4)
    split = learner.split(corpus, merged, named, 2)
    assert split.classes == {1: 7, 2: 7}
    assert adjusted_rand_score(truth, topics_of(split, tables)) > 0.95


def test_the_rest_is_discovered_beside_named_topics(planted):
    corpus, tables, truth = planted
    learner = Learner()
    model = learner.discover(corpus, ModelSettings(topics=3))
    before = topics_of(model, tables)
    pure = [
        topic
        for topic in model.topics
        if np.bincount(truth[before == topic]).max() > 0.9 * (before == topic).sum()
    ]
    names = Supervision(names={topic: topic for topic in pure})
    after = topics_of(learner.discover_rest(corpus, model, names, ModelSettings(topics=2)), tables)
    assert (after == before)[np.isin(before, pure)].mean() > 0.97
    assert adjusted_rand_score(truth, after) > 0.95


def test_results_do_not_depend_on_earlier_calls(planted, found):
    learner = Learner()
    learner.discover(planted[0], ModelSettings(topics=7))
    again = learner.discover(planted[0], ModelSettings(topics=4))
    np.testing.assert_array_equal(
        again.parameters.appearance.coefficients, found.parameters.appearance.coefficients
    )


@pytest.mark.parametrize("topics", [1, 40, 250])
def test_the_number_of_topics_asked_for_is_found(planted, topics):
    assert len(Learner().discover(planted[0], ModelSettings(topics=topics)).topics) == topics
