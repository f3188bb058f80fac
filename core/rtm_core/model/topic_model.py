"""A fitted model, and what it says about one image."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from rtm_core.arrays import Array, Arrays, nest, unnest
from rtm_core.model import format_1
from rtm_core.model.categories import Categories
from rtm_core.model.corpus import Votes
from rtm_core.model.discovery.clusters import Discovery
from rtm_core.model.discovery.examples import Examples
from rtm_core.model.factors.labels import label_term, painted_pixels
from rtm_core.model.factors.nesting import owners_of
from rtm_core.model.inference import infer
from rtm_core.model.origins import Inherited
from rtm_core.model.parameters import FACTORS, Parameters
from rtm_core.numerics import one_hot, softplus
from rtm_core.regions.outlines import fit_outlines
from rtm_core.regions.refine import pixel_labels, pixel_probabilities
from rtm_core.regions.table import RegionTable
from rtm_core.settings import ModelSettings

_SHOWN_AS = {"smoothing": "context", "evidence": "mix"}
TERMS = ("appearance", "context", "mix", "location", "labels")


class Regions(Protocol):
    @property
    def regions(self) -> Array: ...
    @property
    def guide(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class Inference:
    """The model's view of one image's R regions."""

    probabilities: Array
    """(R, K), φ."""
    terms: Arrays
    """What appearance, context, the image's mix, location and labels each add to log φ (R, K), in nats."""
    typicality: Array
    """(R, K) how much each region looks like each topic; comparable between images."""
    bound: float
    """The variational bound, per region."""
    category: str | None


@dataclass(frozen=True, eq=False)
class TopicModel:
    topics: tuple[int, ...]
    """The ids, in the order of every array's columns."""
    classes: Mapping[int, int]
    """The class id of each topic id that had one when the model was fitted."""
    settings: ModelSettings
    trained: bool
    """Whether it comes from training, and not from discovery alone."""
    history: list[float]
    """The bound per region after each round of EM; empty if there was only one."""
    parameters: Parameters
    classifier: Categories | None
    discovery: Discovery | None
    examples: Examples | None
    inherited: Inherited | None

    @property
    def context(self) -> Array:
        """(K, K), c[t, k]: how likely a neighbour of topic k is to be of topic t."""
        return self.parameters.learned["context"]

    @property
    def categories(self) -> tuple[str, ...]:
        return self.classifier.names if self.classifier else ()

    def infer(self, table: RegionTable, votes: Votes | None = None) -> Inference:
        parameters, recipe = self.parameters, self.parameters.recipe
        blank = np.broadcast_to(np.float32(0), (len(table), len(self.topics)))
        terms = dict.fromkeys(TERMS, blank)
        if not len(table):
            return Inference(blank, terms, blank, 0.0, None)
        batch = parameters.space.embed(table)
        scores = parameters.appearance.scores(batch)
        fixed = parameters.terms(batch, scores)
        if votes is not None:
            classes = np.array([self.classes.get(topic, 0) for topic in self.topics])
            fixed["labels"] = label_term(painted_pixels(votes, len(table), classes), classes, recipe)
        row = (
            1 + self.classifier.classify(scores, batch.images, recipe.category_evidence)
            if self.classifier
            else 0
        )
        posterior = infer(batch, fixed, parameters.factors(batch, np.array([row])), recipe.sweeps)
        for name, term in posterior.terms.items():
            shown = FACTORS[name].shown_as if name in FACTORS else _SHOWN_AS.get(name, name)
            terms[shown] = terms[shown] + term
        bound, typicality = float(posterior.bounds()[0]), parameters.appearance.typicality(scores)
        if parameters.appearance.logits:
            typicality = typicality + fixed.get("smoothing", 0) / recipe.appearance_weight
            bound -= recipe.appearance_weight * float(softplus(typicality).sum())
        category = self.categories[row - 1] if row else None
        return Inference(posterior.probabilities, terms, typicality, bound / len(table), category)

    def topic_map(self, prepared: Regions, inference: Inference) -> Array:
        """(H, W) topic ids; 0 where there is no data."""
        refine = self.parameters.recipe.refine
        columns = pixel_labels(
            prepared.regions, prepared.guide, inference.probabilities, self._owners, refine
        )
        topics = np.array([*self.topics, 0], np.min_scalar_type(max(self.topics)))[columns]
        if refine and refine.rounds:
            topics = fit_outlines(topics, prepared.guide, self._by_id(self._owners), refine.rounds)
        return topics

    @property
    def outline_owners(self) -> Array | None:
        """For `fit_outlines`; None if this model leaves outlines on the borders of regions."""
        return self._by_id(self._owners) if self.parameters.recipe.refine else None

    def agreeing(self, probabilities: Array, topics: Array) -> Array:
        """Changes `pixel_probabilities` (H, W, K) to agree with the final map, where an outline has moved."""
        owners, columns = self._owners, self._by_id(np.arange(len(self.topics)))[topics]
        likeliest = (probabilities @ one_hot(owners, owners.max() + 1)).argmax(2)
        moved = np.nonzero(likeliest != owners[columns])
        probabilities[moved] *= 0.49
        probabilities[(*moved, columns[moved])] += 0.51
        probabilities[topics == 0] = 0
        return probabilities

    def _by_id(self, values: Array) -> Array:
        """Values (K,) as a table to index by topic id; −1 for other ids."""
        table = np.full(max(self.topics) + 1, -1, np.int32)
        table[list(self.topics)] = values
        return table

    def pixel_probabilities(
        self, prepared: Regions, inference: Inference, part: tuple[slice, slice] = np.s_[:, :]
    ) -> Array:
        """(H, W, K), or a `part` of it; all 0 where there is no data."""
        refine = self.parameters.recipe.refine
        return pixel_probabilities(prepared.regions, prepared.guide, inference.probabilities, refine, part)

    @cached_property
    def _owners(self) -> Array:
        """Topics trained as one class pool their probability before a pixel chooses."""
        return owners_of(np.array([self.classes.get(topic, 0) for topic in self.topics]))

    def to_arrays(self) -> Arrays:
        notes = {
            "topics": self.topics,
            "classes": list(self.classes.items()),
            "settings": self.settings.model_dump(),
            "trained": self.trained,
            "history": self.history,
        }
        arrays = {"notes": np.array(json.dumps(notes))}
        for name in ("parameters", "classifier", "discovery", "examples", "inherited"):
            part = getattr(self, name)
            arrays |= nest(name, part.to_arrays() if part else {})
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        arrays = format_1.upgraded(arrays)
        notes = json.loads(str(arrays["notes"]))
        return cls(
            tuple(notes["topics"]),
            dict(notes["classes"]),
            ModelSettings.model_validate(notes["settings"]),
            notes["trained"],
            notes["history"],
            Parameters.from_arrays(unnest("parameters", arrays)),
            Categories.from_arrays(unnest("classifier", arrays)),
            Discovery.from_arrays(unnest("discovery", arrays)),
            Examples.from_arrays(unnest("examples", arrays)),
            Inherited.from_arrays(unnest("inherited", arrays)),
        )
