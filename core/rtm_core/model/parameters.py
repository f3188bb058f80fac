"""The learned parameters, and the terms and factors that they give a batch."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.model.batch import Batch
from rtm_core.model.factors.context import InterTopic, Potts
from rtm_core.model.factors.evidence import ImageRegression, presence_term
from rtm_core.model.factors.kernels import Kernel
from rtm_core.model.factors.klr import Klr
from rtm_core.model.factors.location import location_term
from rtm_core.model.factors.mix import Mix
from rtm_core.model.factors.multinomial import Multinomial
from rtm_core.model.factors.smoothing import own_look, smooth
from rtm_core.model.inference import Factor
from rtm_core.model.recipe import Recipe
from rtm_core.model.space import Space


@dataclass(frozen=True, eq=False)
class Parameters:
    recipe: Recipe
    space: Space
    appearance: Klr | Multinomial
    context: Array
    """(K, K), c."""
    priors: Array
    """(1 + C, K), α and then each category's."""
    location: Array
    """(grid, grid, K), already weighted; empty if unused."""
    presence: ImageRegression | None
    evidence_weight: float

    def terms(self, batch: Batch, scores: Array) -> Arrays:
        """The terms that do not depend on other regions' topics, given the appearance's `scores`."""
        weight = np.float32(self.recipe.appearance_weight)
        terms = {"appearance": weight * scores}
        if self.recipe.smoothing and self.recipe.appearance == "gaussian" and len(batch):
            shared = smooth(batch, self.space, scores)
            if len(batch.images) == 1:
                shared = shared + own_look(batch, self.space, shared)
            terms["smoothing"] = weight * (shared - scores)
        if self.location.size:
            terms["location"] = location_term(self.location, batch.centres)
        if self.presence:
            evidence = np.float32(self.evidence_weight) * presence_term(self.presence.predict(batch.images))
            terms["evidence"] = evidence[batch.documents]
        return terms

    def factors(self, batch: Batch, groups: Array) -> dict[str, Factor]:
        """`groups` (D,) picks each document's row of the priors."""
        recipe = self.recipe
        factors: dict[str, Factor] = {}
        if recipe.mix_weight:
            factors["mix"] = Mix(batch, recipe.mix_weight, self.priors, groups, recipe.mix_regions)
        if recipe.context_weight:
            factors["context"] = InterTopic(batch, recipe.context_weight, self.context)
        if recipe.potts_weight:
            factors["potts"] = Potts(batch, recipe.potts_weight)
        return factors

    def to_arrays(self) -> Arrays:
        weights = dict(self.appearance.kernel.weights) if isinstance(self.appearance, Klr) else {}
        notes = {
            "recipe": self.recipe.model_dump(),
            "kernel": weights,
            "evidence_weight": self.evidence_weight,
        }
        return (
            {"notes": np.array(json.dumps(notes)), "context": self.context, "priors": self.priors}
            | {"location": self.location}
            | nest("space", self.space.to_arrays())
            | nest("appearance", self.appearance.to_arrays())
            | nest("presence", self.presence.to_arrays() if self.presence else {})
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        notes = json.loads(str(arrays["notes"]))
        recipe, space = Recipe.model_validate(notes["recipe"]), Space.from_arrays(unnest("space", arrays))
        stored = unnest("appearance", arrays)
        kernel = Kernel(space, notes["kernel"], recipe.appearance == "intersection")
        appearance = Klr.from_arrays(stored, kernel) if kernel.weights else Multinomial.from_arrays(stored)
        presence = ImageRegression.from_arrays(unnest("presence", arrays))
        context, priors, location = arrays["context"], arrays["priors"], arrays["location"]
        return cls(recipe, space, appearance, context, priors, location, presence, notes["evidence_weight"])
