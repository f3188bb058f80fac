"""Choosing settings by how well they predict labels held out one image at a time."""

from dataclasses import dataclass, replace

import numpy as np

from rtm_core.arrays import Array
from rtm_core.model.batch import Batch
from rtm_core.model.evidence import ImageRegression, presence_term
from rtm_core.model.kernels import Kernel
from rtm_core.model.lesson import Lesson
from rtm_core.model.location import fit_location, location_term
from rtm_core.model.numerics import one_hot
from rtm_core.model.recipe import Recipe

T = dict(
    moves=[
        [{"colour": 0}, {"colour": 4}],
        [
            {"deep": 0.3},
            {"relative": 0.25, "contrast": 0.25, "texture": 0.25, "colour": 0.25},
            {"relative": 3, "contrast": 3, "texture": 3, "colour": 3},
        ],
    ],
    margin=0.005,
    n=400,
    ridge=1.0,
)
_INTERSECTION_MOVES = [[{"hue": 0.25}, {"hue": 4}], [{"shape": 10}], [{"scores": 5}]]
_FEWEST_MASKS = 8
_NATS = 12
"""Held-out scores lie between 0 and 1; this puts them on the scale of the model's terms."""


@dataclass(frozen=True)
class Choices:
    kernel: Kernel
    regularisation: float
    location_weight: float
    evidence_weight: float


class _Trial:
    """Kernel ridge regression on some painted regions: a stand-in for the KLR whose held-out fit has a closed form."""

    def __init__(self, lesson: Lesson, images: Array, rng: np.random.Generator) -> None:
        rows = np.flatnonzero(lesson.painted)
        self.classes, columns = np.unique(lesson.classes, return_inverse=True)
        count = int(np.clip(len(rows) // 10, T["n"], 2000))
        self.rows = np.sort(rows[np.argsort(rng.exponential(size=len(rows)) / lesson.weights[rows])[:count]])
        self.regions: Batch = lesson.batch.loose(self.rows)
        self.documents = lesson.batch.documents[self.rows]
        self.targets = lesson.start[self.rows] @ one_hot(columns, len(self.classes))
        self.images = np.unique(images[self.documents], return_inverse=True)[1]
        shown = one_hot(self.images, self.images.max(initial=0) + 1).T @ self.targets > 0
        self.testable = shown.sum(0)[self.targets.argmax(1)] > 1
        self.density = lesson.weights[rows].sum() / max(len(self.rows), 1)

    def is_possible(self) -> bool:
        return len(np.unique(self.targets[self.testable].argmax(1))) > 1

    def held_out(self, kernel: Kernel, ridge: float) -> Array:
        inverse = np.linalg.inv(
            kernel(self.regions, self.regions) + np.float32(ridge) * np.eye(len(self.rows), dtype="f4")
        )
        scores = self.targets - self.targets.mean(0)
        coefficients = inverse @ scores
        for image in range(self.images.max() + 1):
            own = np.flatnonzero(self.images == image)
            scores[own] -= np.linalg.solve(inverse[np.ix_(own, own)], coefficients[own])
        return scores

    def agreement(self, scores: Array) -> float:
        """The correlation of held-out scores with the labels, which does not mind how much a fit shrinks."""
        scores, targets = scores[self.testable], (self.targets - self.targets.mean(0))[self.testable]
        return float((scores * targets).sum() / (np.linalg.norm(scores) * np.linalg.norm(targets) + 1e-12))

    def best_weight(self, scores: Array, term: Array, weights: tuple[float, ...]) -> float:
        """The first weight, unless another clearly labels more regions rightly."""
        right = [
            self.targets[np.arange(len(term)), (_NATS * scores + w * term).argmax(1)].mean() for w in weights
        ]
        return weights[int(np.argmax(right))] if max(right) > right[0] + 0.003 else weights[0]


def choose(
    lesson: Lesson, images: Array, kernel: Kernel, recipe: Recipe, whole: bool, rng: np.random.Generator
) -> Choices:
    """`images` (D,) says which image each document is from; `whole`, that none is a tile."""
    regularisation = recipe.regularisation + recipe.regularisation_per_region * len(lesson.batch)
    masks = whole and lesson.dense.sum() >= _FEWEST_MASKS
    has_evidence = masks and lesson.batch.images.shape[1] > 0
    choices = Choices(
        kernel, regularisation, whole * recipe.location_weights[0], has_evidence * recipe.evidence_weights[0]
    )
    if recipe.appearance not in ("gaussian", "intersection") or not lesson.painted.any():
        return choices
    trial = _Trial(lesson, images, rng)
    if not trial.is_possible():
        return choices
    if recipe.validate_features:
        kernel = _best_kernel(trial, kernel)
        if kernel.intersection:
            fits = {m: trial.held_out(kernel, 4 * m * regularisation / trial.density) for m in (1, 0.1, 0.01)}
            regularisation *= max(fits, key=lambda multiple: trial.agreement(fits[multiple]))
        choices = replace(choices, kernel=kernel, regularisation=regularisation)
    if masks:
        scores = trial.held_out(kernel, T["ridge"])
        choices = replace(
            choices, location_weight=trial.best_weight(scores, _places(trial), recipe.location_weights)
        )
        if has_evidence:
            weight = trial.best_weight(scores, _evidence(trial, lesson), recipe.evidence_weights)
            choices = replace(choices, evidence_weight=weight)
    return choices


def _best_kernel(trial: _Trial, kernel: Kernel) -> Kernel:
    """Try each group of moves in turn, and keep the best of a group if it clearly helps."""
    present = {*kernel.space.blocks, *kernel.space.word_blocks}
    best = trial.agreement(trial.held_out(kernel, T["ridge"]))
    for moves in _INTERSECTION_MOVES if kernel.intersection else T["moves"]:
        start, best = kernel, best + T["margin"]
        for move in (move for move in moves if present & set(move)):
            weights = {name: weight * move.get(name, 1) for name, weight in start.weights.items()}
            candidate = replace(start, weights=weights)
            if (score := trial.agreement(trial.held_out(candidate, T["ridge"]))) > best:
                kernel, best = candidate, score
        best -= T["margin"] * (kernel is start)
    return kernel


def _places(trial: _Trial) -> Array:
    term, centres = np.zeros_like(trial.targets), trial.regions.centres
    for fold in range(4):
        own = trial.images % 4 == fold
        term[own] = location_term(fit_location(centres[~own], trial.targets[~own]), centres[own])
    return term


def _evidence(trial: _Trial, lesson: Lesson) -> Array:
    presence = np.ones((len(lesson.dense), len(trial.classes)), np.float32)
    presence[lesson.dense] = fit_presence(lesson, trial.classes)[1]
    return presence_term(presence)[trial.documents]


def fit_presence(lesson: Lesson, classes: Array) -> tuple[ImageRegression, Array]:
    """Learn from the masks which of `classes` an image holds. An unnamed topic, class 0, may be anywhere."""
    masses = (
        lesson.batch.membership
        @ (lesson.start * lesson.painted[:, None])
        @ (lesson.classes[:, None] == classes)
    )
    present = ((masses > 0.5) | (classes == 0)).astype(np.float32)
    return ImageRegression.fit(lesson.batch.images[lesson.dense], present[lesson.dense])
