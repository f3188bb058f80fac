"""How strokes, what was shown, examples and anchors are weighed against one another."""

from dataclasses import replace

import numpy as np

from planted import SIDE, bands, classes_of, collection, corpus_of, table, topics_of, votes
from rtm_core.model.corpus import Supervision, Votes
from rtm_core.model.factors.nesting import class_scores, nested
from rtm_core.model.learner import Learner
from rtm_core.model.recipe import Recipe
from rtm_core.model.sampling import Sampler
from rtm_core.model.space import Space
from rtm_core.model.strokes import stroke_trust
from rtm_core.progress import silent
from rtm_core.settings import ModelSettings

EVERY = np.arange(SIDE * SIDE)


def test_a_correction_changes_what_it_points_at_and_keeps_the_rest():
    """The last image has a look of its own, which a stroke of one class would claim whole."""
    rng = np.random.default_rng(0)
    truths = [bands(rng, (0, 1)) for _ in range(5)] + [bands(rng, (0, 2, 1))]
    tables = [table(truth, rng) for truth in truths]
    for block in ("deep", "colour"):
        tables[-1].features[block][:, 7] += 4
    corpus, wanted = corpus_of(tables), np.where(truths[-1] == 0, 1, 2)
    painted = {0: votes([0, 1, 2, 141, 142, 143], [1, 1, 1, 2, 2, 2])}
    painted[5] = votes(np.flatnonzero(truths[-1] == 2)[:SIDE], [2] * SIDE)
    shown = {5: votes(EVERY, np.where(truths[-1] == 1, 2, 1))}

    def right(supervision):
        return (
            classes_of(Learner().train(corpus, None, supervision, ModelSettings()), tables[5:]) == wanted
        ).mean()

    assert right(Supervision(painted)) < 0.85
    assert right(Supervision(painted, shown=shown)) > 0.95


def test_the_core_of_a_stroke_is_its_middle_and_a_grazed_region_counts_less():
    row = np.arange(SIDE)
    painted = Votes(np.append(row, [SIDE + 5, 100]), np.ones(SIDE + 2, int), np.array([16] * SIDE + [2, 1]))
    weights, core = stroke_trust(collection(1)[1][0], painted)
    assert core[4:8].all() and not core[[0, 1, 2, 9, 10, 11]].any()
    assert weights[SIDE] < weights[5] / 4
    assert core[-1] and weights[-1] == 1


def test_soft_labels_forgive_a_stroke_that_runs_over():
    rng, truth = np.random.default_rng(0), np.where(np.isin(EVERY // SIDE, range(3, 9)), 1, 0)
    tables = [table(truth, rng, noise=0.4) for _ in range(4)]
    painted = {document: votes(np.arange(5, SIDE * SIDE, SIDE), [2] * SIDE) for document in range(3)}
    painted[3] = votes([0, 1], [1, 1])

    def right(hard):
        settings = ModelSettings(hard_labels=hard)
        model = Learner().train(corpus_of(tables), None, Supervision(painted), settings)
        return (classes_of(model, tables) == np.tile(truth, 4) + 1).mean()

    assert right(hard=False) > 0.95 > 0.9 > right(hard=True)


def test_a_new_class_is_carved_out_of_a_named_topic():
    corpus, tables, truths = collection()
    truth, learner = np.concatenate(truths), Learner()
    found = learner.discover(corpus, ModelSettings(topics=3))
    before = topics_of(found, tables)
    hidden = next(t for t in range(4) if (truth[before == before[truth == t][0]] != t).mean() > 0.3)
    painted = {0: votes(np.flatnonzero(truths[0] == hidden)[:6], [9] * 6)}
    names = {topic: topic for topic in found.topics}
    after = classes_of(
        learner.train(corpus, found, Supervision(painted, names=names), ModelSettings()), tables
    )
    assert (after == np.where(truth == hidden, 9, before)).mean() > 0.95


def test_struck_examples_no_longer_hold_their_part_of_a_topic():
    """Kind 1 is mixed into kind 0's topic, and looks a little like kind 2."""
    corpus, tables, truths = collection()
    for own, truth in zip(tables, truths, strict=True):
        own.features["deep"][truth == 1, 2] += 1
    truth, learner = np.concatenate(truths), Learner()
    found = learner.discover(corpus, ModelSettings(topics=4))
    topic = [int(np.bincount(topics_of(found, tables)[truth == kind]).argmax()) for kind in range(4)]
    mixed = learner.merge(corpus, found, Supervision(), topic[:2])
    named, examples = Supervision(names={one: one for one in mixed.topics}), mixed.examples
    kinds = [
        truths[corpus.keys.index(id.split(":")[0])][row]
        for id, row in zip(examples.ids, examples.rows, strict=True)
    ]
    struck = frozenset(examples.ids[np.equal(kinds, 1)].tolist())

    def held(supervision):
        after = topics_of(learner.train(corpus, mixed, supervision, ModelSettings()), tables)
        return [(after[truth == kind] == topic[0]).mean() for kind in (0, 1)]

    assert min(held(named)) > 0.95
    kept, freed = held(replace(named, struck=struck))
    assert kept > 0.95 and freed < 0.3


def test_nested_scores_rank_classes_first():
    by_class, by_topic, owners = np.array([[1.0, 2.0]]), np.array([[9.0, -4.0, -3.0]]), np.array([0, 1, 1])
    scores = nested(by_class, by_topic, owners)
    assert scores.tolist() == [[1, 1, 2]]
    np.testing.assert_array_equal(class_scores(scores, owners), by_class)


def test_directions_that_are_left_out_do_not_move_a_region():
    own = collection(1)[1][0]
    space = Space.fit([own], 1, (), {"deep": np.eye(8, dtype=np.float32)[6:]})
    moved = replace(own, features=own.features | {"deep": own.features["deep"] + 5 * (np.arange(8) > 5)})
    np.testing.assert_allclose(space.embed(moved).points, space.embed(own).points, atol=1e-5)


def test_the_sample_is_bounded_and_keeps_rare_classes_corrections_and_answers():
    _, (own, *_), (truth, *_) = collection(1)
    corpus, space = corpus_of([replace(own) for _ in range(1000)]), Space.fit([own], 1, ())

    def labelled(supervision):
        parts = Sampler().draw(corpus, space, supervision, Recipe(), 0, silent)
        return {part.document: len(part.votes.regions) for part in parts if len(part.votes.regions)}

    masks = dict.fromkeys(range(1000), votes(EVERY, truth + 1)) | {777: votes(EVERY, truth + 5)}
    sample = labelled(Supervision(masks, shown={555: masks[0]}))
    assert {555, 777} < set(sample) and sum(sample.values()) < 2 * Recipe().labelled_regions
    assert len(labelled(Supervision(dict.fromkeys(range(600), votes([0, 1, 2], [1, 1, 1]))))) == 600
