"""Choosing settings by how well they predict labels held out one image at a time."""

from dataclasses import dataclass, replace

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.factors.evidence import ImageRegression, presence_term
from rtm_core.model.factors.kernels import Kernel
from rtm_core.model.factors.location import fit_location, location_term
from rtm_core.model.recipe import Recipe
from rtm_core.model.training.training_set import Source, TrainingSet
from rtm_core.numerics import draw, one_hot, positive_inverse

_FILTERS = ("colour", "relative", "contrast", "relief", "texture")
_GAUSSIAN_MOVES: list[list[dict[str, float]]] = [
    [
        {"patches": 2.0, "surround": 2.0} | dict.fromkeys(_FILTERS, 0.25),
        dict.fromkeys(_FILTERS, 3.0),
        {"deep": 0.2, "patches": 0.1, "surround": 0.0} | dict.fromkeys(_FILTERS, 2.0),
    ],
    [{"colour": 0.0}, {"contrast": 4.0}],
]
"""Rounds of changes to the kernel, as factors on the weights of its blocks."""
_RIDGE = 1.0
_TRIAL_REGIONS = (400, 2000)
_INTERSECTION_MOVES: list[list[dict[str, float]]] = [
    [{"hue": 0.25}, {"hue": 4}],
    [{"shape": 10}],
    [{"scores": 5}],
]
_FEWEST_IMAGES = 3
"""With fewer painted images, quarters of an image or tile are held out instead."""
_FEWEST_MASKS = 8
_NATS = 12
"""Held-out scores lie between 0 and 1; this puts them on the scale of the model's terms."""


@dataclass(frozen=True)
class Choices:
    kernel: Kernel | None
    regularisation: float
    location_weight: float
    evidence_weight: float


class _Trial:
    """Kernel ridge regression on some surely painted regions: like the KLR, but held out in closed form."""

    def __init__(self, examples: TrainingSet, images: Array, rng: np.random.Generator) -> None:
        rows = np.flatnonzero(examples.sources == Source.CORE)
        self.classes, columns = np.unique(examples.classes, return_inverse=True)
        count = int(np.clip(len(rows) // 10, *_TRIAL_REGIONS))
        self.rows = np.sort(rows[draw(examples.weights[rows], count, rng)])
        self.regions: Batch = examples.batch.loose(self.rows)
        self.documents = examples.batch.documents[self.rows]
        self.targets = examples.start[self.rows] @ one_hot(columns, len(self.classes))
        folds = images[self.documents]
        if len(np.unique(folds)) < _FEWEST_IMAGES:
            folds = 4 * self.documents + (self.regions.centres > 0.5) @ [2, 1]
        self.images = np.unique(folds, return_inverse=True)[1]
        shown = one_hot(self.images, self.images.max(initial=0) + 1).T @ self.targets > 0
        self.testable = shown.sum(0)[self.targets.argmax(1)] > 1
        self.density = examples.weights[rows].sum() / max(len(self.rows), 1)

    def is_possible(self) -> bool:
        return len(np.unique(self.targets[self.testable].argmax(1))) > 1

    def held_out(self, kernel: Kernel, ridge: float) -> Array:
        inverse = positive_inverse(
            kernel(self.regions, self.regions) + np.float32(ridge) * np.eye(len(self.rows), dtype="f4")
        )
        scores = self.targets - self.targets.mean(0)
        coefficients = inverse @ scores
        for image in range(self.images.max() + 1):
            own = np.flatnonzero(self.images == image)
            scores[own] -= np.linalg.solve(inverse[np.ix_(own, own)], coefficients[own])
        return scores

    def errors(self, scores: Array) -> Array:
        """Each held-out image's squared error, once the scores are rescaled to undo the fit's shrinkage."""
        scores, targets = scores[self.testable], (self.targets - self.targets.mean(0))[self.testable]
        gain = max((scores * targets).sum() / ((scores**2).sum() + 1e-12), 0)
        return np.bincount(self.images[self.testable], ((gain * scores - targets) ** 2).sum(1))

    def best_weight(self, scores: Array, term: Array, weights: tuple[float, ...]) -> float:
        """The first weight, unless another clearly labels more regions rightly."""
        right = [
            self.targets[np.arange(len(term)), (_NATS * scores + w * term).argmax(1)].mean() for w in weights
        ]
        return weights[int(np.argmax(right))] if max(right) > right[0] + 0.003 else weights[0]


def choose(
    examples: TrainingSet,
    images: Array,
    kernel: Kernel | None,
    recipe: Recipe,
    whole: bool,
    rng: np.random.Generator,
) -> Choices:
    """`images` (D,) says which image each document is from; `whole`, that none is a tile."""
    regularisation = recipe.regularisation + recipe.regularisation_per_region * len(examples.batch)
    masks = whole and examples.dense.sum() >= _FEWEST_MASKS
    has_evidence = masks and examples.batch.images.shape[1] > 0
    choices = Choices(
        kernel, regularisation, whole * recipe.location_weights[0], has_evidence * recipe.evidence_weights[0]
    )
    if kernel is None or not examples.painted.any():
        return choices
    trial = _Trial(examples, images, rng)
    if not trial.is_possible():
        return choices
    if recipe.validate_features:
        kernel = _best_kernel(trial, kernel)
        if kernel.intersection:
            fits = {m: trial.held_out(kernel, 4 * m * regularisation / trial.density) for m in (1, 10, 0.1)}
            regularisation *= min(fits, key=lambda multiple: trial.errors(fits[multiple]).sum())
        choices = replace(choices, kernel=kernel, regularisation=regularisation)
    if masks:
        scores = trial.held_out(kernel, _RIDGE)
        choices = replace(
            choices, location_weight=trial.best_weight(scores, _places(trial), recipe.location_weights)
        )
        if has_evidence:
            weight = trial.best_weight(scores, _evidence(trial, examples, recipe), recipe.evidence_weights)
            choices = replace(choices, evidence_weight=weight)
    return choices


def _best_kernel(trial: _Trial, kernel: Kernel) -> Kernel:
    """Try each round of moves in turn, and keep its best if it helps on most held-out images."""
    present = {*kernel.space.blocks, *kernel.space.word_blocks}
    errors = trial.errors(trial.held_out(kernel, _RIDGE))
    for moves in _INTERSECTION_MOVES if kernel.intersection else _GAUSSIAN_MOVES:
        start, before = kernel, errors
        for move in (move for move in moves if present & set(move)):
            candidate = replace(
                start, weights={name: w * move.get(name, 1) for name, w in start.weights.items()}
            )
            after = trial.errors(trial.held_out(candidate, _RIDGE))
            if after.sum() < errors.sum() and _is_clear(before - after):
                kernel, errors = candidate, after
    return kernel


def _is_clear(gains: Array) -> bool:
    """A paired t-test at about the 2% level. With a few strokes, most apparent gains are luck."""
    return bool(gains.mean() > (2 + 5 / (len(gains) - 1)) * gains.std(ddof=1) / len(gains) ** 0.5)


def _places(trial: _Trial) -> Array:
    term, centres = np.zeros_like(trial.targets), trial.regions.centres
    for fold in range(4):
        own = trial.images % 4 == fold
        term[own] = location_term(fit_location(centres[~own], trial.targets[~own]), centres[own])
    return term


def _evidence(trial: _Trial, examples: TrainingSet, recipe: Recipe) -> Array:
    presence = np.ones((len(examples.dense), len(trial.classes)), np.float32)
    presence[examples.dense] = fit_presence(examples, trial.classes)[1]
    return presence_term(presence, recipe.least_presence)[trial.documents]


def fit_presence(examples: TrainingSet, classes: Array) -> tuple[ImageRegression, Array]:
    """Learn from the masks which of `classes` an image holds. An unnamed topic, class 0, may be anywhere."""
    masses = (
        examples.batch.membership
        @ (examples.start * examples.painted[:, None])
        @ (examples.classes[:, None] == classes)
    )
    present = ((masses > 0.5) | (classes == 0)).astype(np.float32)
    return ImageRegression.fit(examples.batch.images[examples.dense], present[examples.dense])
