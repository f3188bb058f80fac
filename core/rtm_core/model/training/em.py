"""Variational EM over one training set (RTM section 7.3)."""

from dataclasses import replace

import numpy as np

from rtm_core.arrays import Array, Arrays
from rtm_core.model.batch import Batch
from rtm_core.model.factors.appearance import FitStart
from rtm_core.model.factors.location import fit_location
from rtm_core.model.inference import Posterior, infer
from rtm_core.model.parameters import APPEARANCES, FACTORS, Parameters
from rtm_core.model.recipe import Recipe
from rtm_core.model.space import Space
from rtm_core.model.training.training_set import TrainingSet
from rtm_core.model.training.validation import Choices, fit_presence
from rtm_core.numerics import softmax
from rtm_core.progress import Progress

_CONVERGED = 1e-4
"""Nats per region."""


def run_em(
    examples: TrainingSet,
    space: Space,
    prior_rows: Array,
    recipe: Recipe,
    choices: Choices,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Parameters, Posterior, list[float]]:
    """The parameters, the last posterior, and the bound per region in each round if there are several.

    `prior_rows` (D,) is as a `Factor` takes it.
    """
    batch = examples.batch
    progress("Learning", 0, recipe.rounds)
    start = FitStart(
        batch=batch,
        space=space,
        recipe=recipe,
        weights=examples.weights,
        painted=int(examples.painted.sum()),
        latent=examples.labels.min(1) >= 0,
        owners=examples.owners,
        kernel=choices.kernel,
        regularisation=choices.regularisation,
        rng=rng,
    )
    fit = APPEARANCES[recipe.appearance].fit(start)
    fit.learn(examples.start, examples.weights)
    scores = fit.scores()
    probabilities = softmax(recipe.appearance_weight * scores + examples.labels)
    first = _first_parameters(batch, probabilities, prior_rows)
    nowhere = np.zeros((0, 0, len(examples.classes)), np.float32)
    parameters = Parameters(recipe, space, fit.result(), first, nowhere, None, choices.evidence_weight)
    factors = parameters.factors(batch, prior_rows)
    history: list[float] = []
    learned: Arrays = {}
    weights = None
    for done in range(1, recipe.rounds + 1):
        scores = scores if done == 1 else fit.scores()
        fixed = parameters.terms(batch, scores) | {"labels": examples.labels}
        posterior = infer(batch, fixed, factors, recipe.sweeps, probabilities)
        probabilities = posterior.probabilities
        if recipe.rounds > 1:
            bound = posterior.bounds().sum() + recipe.appearance_weight * fit.bound()
            history.append(float(bound) / len(batch))
        for factor in factors.values():
            learned |= factor.learn(probabilities)
        if choices.location_weight:
            masses = probabilities * (batch.sizes * (prior_rows[batch.documents] >= 0))[:, None]
            location = choices.location_weight * fit_location(batch.centres, masses)
            parameters = replace(parameters, location=location)
        weights = examples.weights_for(probabilities, recipe) if weights is None else weights
        fit.learn(probabilities, weights)
        progress("Learning", done, recipe.rounds)
        if done > 1 and abs(history[-1] - history[-2]) < _CONVERGED:
            break
    # A factor that was left out still has parameters to show, such as the context that was observed.
    learned = _first_parameters(batch, probabilities, prior_rows) | learned
    presence = fit_presence(examples, examples.classes)[0] if choices.evidence_weight else None
    return (
        replace(parameters, appearance=fit.result(), learned=learned, presence=presence),
        posterior,
        history,
    )


def _first_parameters(batch: Batch, posterior: Array, prior_rows: Array) -> Arrays:
    each = (kind.first_parameters(batch, posterior, prior_rows) for kind in FACTORS.values())
    return {name: array for own in each for name, array in own.items()}
