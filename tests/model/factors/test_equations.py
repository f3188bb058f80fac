"""The fast updates against the papers' equations, written out literally."""

import numpy as np
import pytest
from scipy.special import digamma

from planted import collection
from rtm_core.model.factors.context import InterTopic
from rtm_core.model.factors.dirichlet import likeliest_prior
from rtm_core.model.factors.kernels import Kernel
from rtm_core.model.factors.klr import gradient
from rtm_core.model.factors.labels import label_term
from rtm_core.model.learner import Learner
from rtm_core.model.recipe import Recipe, recipe_for
from rtm_core.model.space import Space
from rtm_core.numerics import gaussian, softmax, softplus
from rtm_core.regions.graph import tabulate
from rtm_core.settings import ModelSettings


def batch_of(regions):
    features = {"colour": np.random.default_rng(0).normal(size=(regions.max() + 1, 2)).astype(np.float32)}
    table = tabulate(regions.astype(np.int32), features)
    return Space.fit([table], 1, ()).embed(table)


def test_context_matches_equations_19_to_23():
    batch = batch_of(np.array([[0, 0, 1, 1], [0, 2, 2, 1], [3, 3, 2, 4], [3, 3, 4, 4]]))
    rng = np.random.default_rng(0)
    phi = softmax(rng.normal(size=(5, 3))).astype(np.float32)
    c = softmax(rng.normal(size=(3, 3))).T.astype(np.float32)
    borders = np.zeros((5, 5))
    borders[tuple(batch.pairs.T)] = borders[tuple(batch.pairs.T[::-1])] = batch.borders
    influence = borders / borders.sum(0)
    influence /= influence.sum(1, keepdims=True)

    def literal(chi):
        expected = digamma(chi) - digamma(chi.sum(1, keepdims=True))
        joint = np.einsum("tk,pr,tp->tkpr", c, influence, np.exp(expected))
        r = joint / joint.sum((0, 2), keepdims=True)
        return r, (r * np.log(np.where(r > 0, joint / np.where(r > 0, r, 1), 1))).sum((0, 2)).T

    factor = InterTopic(batch, Recipe(), {"context": c}, np.zeros(1, int))
    r, term = literal(Recipe().link_prior + phi.T)
    np.testing.assert_allclose(factor.update(phi), term, atol=1e-3)
    chi = Recipe().link_prior + np.einsum("rk,tkpr->tp", phi, r)
    r, term = literal(chi)
    np.testing.assert_allclose(factor.update(phi), term, atol=1e-3)
    np.testing.assert_allclose(factor.links, chi.T, rtol=1e-3)
    factor.learn(phi)
    counts = np.einsum("rk,tkpr->tk", phi, r)
    np.testing.assert_allclose(factor.matrix, counts / counts.sum(0), atol=1e-3)


def test_a_region_without_neighbours_has_no_context():
    factor = InterTopic(
        batch_of(np.array([[0, 1, -1, 2]])),
        Recipe(),
        {"context": np.full((2, 2), 0.5, np.float32)},
        np.zeros(1, int),
    )
    term = factor.update(np.full((3, 2), 0.5, np.float32))
    assert (term[2] == 0).all()
    assert (term[:2] < 0).all()


def test_klr_gradient_is_the_objectives():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(20, 3)).astype(np.float32)
    design = gaussian(points, points[:5]).astype(np.float64)
    penalty, weights = 0.3 * (design[:5] + design[:5].T), rng.random(20)
    targets, start = softmax(rng.normal(size=(20, 2))), rng.normal(size=(6, 2))

    def objective(a):
        f = design @ a[:-1] + a[-1]
        return (weights[:, None] * (targets * f - softplus(f))).sum() - (
            a[:-1] * (penalty @ a[:-1])
        ).sum() / 2

    steps = 1e-5 * np.eye(12).reshape(12, 6, 2)
    numerical = [(objective(start + step) - objective(start - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(
        gradient(design, penalty, start, targets, weights).ravel(), numerical, atol=1e-6
    )


def test_intersection_kernel_is_the_sum_of_minima():
    _, tables, _ = collection(1)
    space = Space.fit(tables, 1, ("sift",))
    batch = space.embed(tables[0])
    shares = batch.words.toarray() / 6
    expected = np.minimum(shares[:, None], shares).sum(2)
    np.testing.assert_allclose(Kernel(space, {"sift": 0.5}, True)(batch, batch), expected, atol=1e-5)


def test_alpha_is_recovered():
    alpha = np.array([0.3, 1.0, 4.0])
    mean_logs = np.log(np.random.default_rng(0).dirichlet(alpha, 20_000)).mean(0)
    np.testing.assert_allclose(likeliest_prior(mean_logs, np.ones(3), 0.01, 500), alpha, rtol=0.05)


@pytest.mark.parametrize("settings", [{"preset": "paper"}, {"model": "spatial-ltm"}])
def test_the_bound_never_falls_with_unweighted_factors(monkeypatch, settings):
    fixed = {"growth": 0, "references": 30, "normalised": False, "location_weights": (0.0,), "rounds": 12}
    fixed |= {"steps": 1, "sweeps": 1}
    monkeypatch.setattr(
        "rtm_core.model.training.fitting.recipe_for",
        lambda s, photos=False: recipe_for(s).model_copy(update=fixed),
    )
    history = Learner().discover(collection(noise=1.2)[0], ModelSettings(topics=4, **settings)).history
    assert len(history) >= 3
    assert np.diff(history).min() > -1e-4
    assert history[-1] > history[0]


def test_partial_labels_say_nothing_about_unpainted_regions():
    term = label_term(
        np.array([[9, 9, 0, 0], [0, 0, 0, 0]], np.float32), np.array([1, 1, 2, 0]), recipe=Recipe()
    )
    np.testing.assert_allclose(np.exp(term), [[1, 1, *[Recipe().label_floor] * 2], [1, 1, 1, 1]], rtol=1e-5)


@pytest.mark.parametrize("regions", [30, 5000])
def test_marking_complete_never_weakens_labels(regions):
    pixels, classes = np.zeros((regions, 3), np.float32), np.array([1, 2, 3])
    pixels[: regions * 6 // 10, 0] = pixels[-1, 1] = 20
    term = label_term(pixels, classes, recipe=Recipe(), complete=np.array([1, 2]))
    assert (term[0, 0] - term[0, 1:] >= -np.log(Recipe().label_floor)).all()
    assert term[-2, 0] - term[-2, 2] >= -np.log(Recipe().label_floor), (
        "an absent class is ruled out where unpainted too"
    )
