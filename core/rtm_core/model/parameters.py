"""The learned parameters, and the terms and factors that they give a batch."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.model.batch import Batch
from rtm_core.model.factors.appearance import Appearance
from rtm_core.model.factors.context import InterTopic, Potts
from rtm_core.model.factors.evidence import ImageRegression, presence_term
from rtm_core.model.factors.factor import Factor
from rtm_core.model.factors.klr import GaussianKlr, IntersectionKlr
from rtm_core.model.factors.location import location_term
from rtm_core.model.factors.mix import Mix
from rtm_core.model.factors.multinomial import Lda, Multinomial
from rtm_core.model.factors.nesting import class_scores, nested
from rtm_core.model.factors.smoothing import own_look, smooth
from rtm_core.model.recipe import Recipe, Smoothing
from rtm_core.model.space import Space

APPEARANCES: dict[str, type[Appearance]] = {
    "gaussian": GaussianKlr,
    "intersection": IntersectionKlr,
    "multinomial": Multinomial,
    "lda": Lda,
}
FACTORS: dict[str, type[Factor]] = {"mix": Mix, "context": InterTopic, "potts": Potts}


@dataclass(frozen=True, eq=False)
class Parameters:
    recipe: Recipe
    space: Space
    appearance: Appearance
    learned: Arrays
    """The parameters of the factors."""
    location: Array
    """(grid, grid, K), already weighted; empty if unused."""
    presence: ImageRegression | None
    evidence_weight: float

    def terms(self, batch: Batch, scores: Array) -> Arrays:
        """The terms that do not depend on other regions' topics, given the appearance's `scores`."""
        recipe, weight = self.recipe, np.float32(self.recipe.appearance_weight)
        terms = {"appearance": weight * scores}
        if recipe.smoothing and self.appearance.logits and len(batch):
            terms["smoothing"] = weight * (self._shared(batch, scores, recipe.smoothing) - scores)
        if self.location.size:
            terms["location"] = location_term(self.location, batch.centres)
        if self.presence:
            evidence = presence_term(self.presence.predict(batch.images), recipe.least_presence)
            terms["evidence"] = (np.float32(self.evidence_weight) * evidence)[batch.documents]
        return terms

    def _shared(self, batch: Batch, scores: Array, how: Smoothing) -> Array:
        """Classes are smoothed whole, or each would be weak where two of its topics meet."""
        owners = self.appearance.owners
        columns = scores if owners is None else np.hstack([scores, class_scores(scores, owners)])
        by_topic, shared = np.hsplit(
            smooth(batch, self.space, columns, how), [0 if owners is None else len(owners)]
        )
        if len(batch.images) == 1:
            shared = shared + own_look(batch, self.space, shared, how)
        return shared if owners is None else nested(shared, by_topic, owners)

    def factors(self, batch: Batch, prior_rows: Array) -> dict[str, Factor]:
        """The factors that the recipe gives a weight."""
        used = {name: kind for name, kind in FACTORS.items() if kind.weight_in(self.recipe)}
        return {name: kind(batch, self.recipe, self.learned, prior_rows) for name, kind in used.items()}

    def to_arrays(self) -> Arrays:
        notes = {
            "recipe": self.recipe.model_dump(),
            "kernel": dict(self.appearance.kernel.weights) if self.appearance.kernel else {},
            "evidence_weight": self.evidence_weight,
        }
        return (
            {"notes": np.array(json.dumps(notes)), "location": self.location}
            | nest("learned", self.learned)
            | nest("space", self.space.to_arrays())
            | nest("appearance", self.appearance.to_arrays())
            | nest("presence", self.presence.to_arrays() if self.presence else {})
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        notes = json.loads(str(arrays["notes"]))
        recipe, space = Recipe.model_validate(notes["recipe"]), Space.from_arrays(unnest("space", arrays))
        kind = APPEARANCES[recipe.appearance]
        return cls(
            recipe=recipe,
            space=space,
            appearance=kind.from_arrays(unnest("appearance", arrays), space, recipe, notes["kernel"]),
            learned=unnest("learned", arrays),
            location=arrays["location"],
            presence=ImageRegression.from_arrays(unnest("presence", arrays)),
            evidence_weight=notes["evidence_weight"],
        )
