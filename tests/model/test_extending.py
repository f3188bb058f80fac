"""The recipes in docs/architecture.md, and what a saved model keeps of the recipe."""

import numpy as np

from planted import collection
from rtm_core import Project
from rtm_core.features import extractor
from rtm_core.features.kind import FeatureKind
from rtm_core.model import parameters
from rtm_core.model.factors.factor import Factor
from rtm_core.model.learner import Learner
from rtm_core.model.recipe import Recipe, Smoothing
from rtm_core.model.topic_model import TopicModel
from rtm_core.regions.pooling import region_means
from rtm_core.settings import ModelSettings


class Frequencies(Factor):
    shown_as = "location"

    def __init__(self, batch, recipe, learned, prior_rows):
        super().__init__(batch, recipe, learned, prior_rows)
        self.logs = learned["frequencies"]

    @staticmethod
    def weight_in(recipe):
        return 0.5

    @staticmethod
    def first_parameters(batch, posterior, prior_rows):
        return {"frequencies": np.zeros(posterior.shape[1], np.float32)}

    def update(self, posterior):
        return np.broadcast_to(self.logs, posterior.shape)

    def bound(self, posterior):
        return np.zeros(len(self.batch.images))

    def learn(self, posterior):
        self.logs = np.log(posterior.mean(0))
        return {"frequencies": self.logs}


class Colours(FeatureKind):
    def describe(self, views, regions, table, learned):
        return {"deep": region_means(regions, len(table), views.rgb)}


def test_a_new_factor_is_learned_saved_and_shown(monkeypatch):
    monkeypatch.setitem(parameters.FACTORS, "frequencies", Frequencies)
    corpus, tables, _ = collection()
    model = TopicModel.from_arrays(Learner().discover(corpus, ModelSettings(topics=4)).to_arrays())
    logs = model.parameters.learned["frequencies"]
    np.testing.assert_allclose(np.exp(logs).sum(), 1, atol=1e-4)
    np.testing.assert_allclose(model.infer(tables[0]).terms["location"][0], 0.5 * logs)


def test_a_new_kind_of_features_needs_nothing_else(monkeypatch, scenes, tmp_path):
    monkeypatch.setitem(extractor.KINDS, "deep", Colours)
    project = Project.create(tmp_path / "project", sorted((scenes / "images").iterdir())[:2])
    project.discover(topics=3)
    assert set(Project.open(project.folder).topic_map("scene_01").ravel()) == {1, 2, 3}


def test_a_saved_model_keeps_the_numbers_that_it_was_made_with(monkeypatch):
    corpus, tables, _ = collection(noise=1.0)
    usual = Learner().discover(corpus, ModelSettings(topics=4))
    with monkeypatch.context() as patch:
        tuned = Recipe(smoothing=Smoothing(steps=1, look_gain=0.5), link_prior=3)
        patch.setattr("rtm_core.model.training.fitting.recipe_for", lambda _, photos=False: tuned)
        model = Learner().discover(corpus, ModelSettings(topics=4))
    before, after = (
        m.infer(tables[0]).probabilities for m in (model, TopicModel.from_arrays(model.to_arrays()))
    )
    np.testing.assert_array_equal(before, after)
    assert not np.allclose(before, usual.infer(tables[0]).probabilities)
