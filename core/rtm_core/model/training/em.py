"""Variational EM over one lesson (RTM section 7.3)."""

from dataclasses import replace

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.factors.context import InterTopic, observed_context
from rtm_core.model.factors.kernels import GAUSSIAN_WEIGHTS, Kernel
from rtm_core.model.factors.klr import KlrFit
from rtm_core.model.factors.location import fit_location
from rtm_core.model.factors.mix import Mix
from rtm_core.model.factors.multinomial import MultinomialFit
from rtm_core.model.inference import Posterior, infer
from rtm_core.model.parameters import Parameters
from rtm_core.model.recipe import Recipe
from rtm_core.model.training.training_set import Lesson
from rtm_core.model.training.validation import Choices, fit_presence
from rtm_core.numerics import draw, k_means, nearest, softmax
from rtm_core.progress import Progress

_MOST_REFERENCES = 2000
_CONVERGED = 1e-4
"""Nats per region."""


def run_em(
    lesson: Lesson,
    groups: Array,
    recipe: Recipe,
    choices: Choices,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Parameters, Posterior, list[float]]:
    """The parameters, the last posterior, and the bound per region in each round.

    `groups` (D,) is 0 for an image, 1 + its category's index if it has one, and −1 for the anchors.
    """
    batch, topics = lesson.batch, len(lesson.classes)
    progress("Learning", 0, recipe.rounds)
    fit = _appearance_fit(lesson, recipe, choices, rng)
    fit.learn(lesson.start, lesson.weights)
    probabilities = softmax(recipe.appearance_weight * fit.scores() + lesson.labels)
    parameters = Parameters(
        recipe,
        choices.kernel.space,
        fit.result(),
        observed_context(batch, probabilities),
        np.full((groups.max() + 1, topics), 0.5),
        np.zeros((0, 0, topics), np.float32),
        None,
        choices.evidence_weight,
    )
    factors = parameters.factors(batch, groups)
    history: list[float] = []
    weights = None
    for done in range(1, recipe.rounds + 1):
        fixed = parameters.terms(batch, fit.scores()) | {"labels": lesson.labels}
        posterior = infer(batch, fixed, factors, recipe.sweeps, probabilities)
        probabilities = posterior.probabilities
        history.append(float(posterior.bounds().sum() + recipe.appearance_weight * fit.bound()) / len(batch))
        for factor in factors.values():
            factor.learn(probabilities)
        if choices.location_weight:
            masses = probabilities * (batch.sizes * (groups[batch.documents] >= 0))[:, None]
            parameters = replace(
                parameters, location=choices.location_weight * fit_location(batch.centres, masses)
            )
        if recipe.growth:
            fit.grow(probabilities, recipe.growth)
        weights = lesson.weights_for(probabilities, recipe) if weights is None else weights
        fit.learn(probabilities, weights)
        progress("Learning", done, recipe.rounds)
        if done > 1 and abs(history[-1] - history[-2]) < _CONVERGED:
            break
    context, mix = factors.get("context"), factors.get("mix")
    return (
        replace(
            parameters,
            appearance=fit.result(),
            context=context.matrix
            if isinstance(context, InterTopic)
            else observed_context(batch, probabilities),
            priors=mix.priors if isinstance(mix, Mix) else parameters.priors,
            presence=fit_presence(lesson, lesson.classes)[0] if choices.evidence_weight else None,
        ),
        posterior,
        history,
    )


def _appearance_fit(
    lesson: Lesson, recipe: Recipe, choices: Choices, rng: np.random.Generator
) -> KlrFit | MultinomialFit:
    if recipe.appearance in ("multinomial", "lda"):
        latent = lesson.labels.min(1) >= 0
        return MultinomialFit(lesson.batch, choices.kernel.space, recipe.appearance == "lda", latent)
    references = _references(lesson, recipe, choices.kernel, rng)
    return KlrFit(lesson.batch, choices.kernel, references, choices.regularisation, recipe)


def _references(lesson: Lesson, recipe: Recipe, kernel: Kernel, rng: np.random.Generator) -> Array:
    """The regions nearest to k-means centres, which crowd where the labels are. Many labels earn more."""
    earned = 0 if recipe.growth else min(int(lesson.painted.sum()) // 7, _MOST_REFERENCES)
    count = max(recipe.references, earned)
    rows = draw(lesson.weights + 0.3 * lesson.weights.mean(), 5 * count, rng)
    scales = kernel.space.scales(GAUSSIAN_WEIGHTS if kernel.intersection else kernel.weights)
    points = lesson.batch.points[rows] * scales
    centres, _ = k_means(points, np.ones(len(rows)), count, rng, steps=2)
    return rows[np.unique(nearest(centres, points))]
