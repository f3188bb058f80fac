"""The numbers behind each model and preset."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from rtm_core.settings import ModelSettings


class Recipe(BaseModel):
    """Which factors a model has, what each weighs, and how long it trains. A weight of 0 leaves one out."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    appearance: Literal["gaussian", "intersection", "multinomial", "lda"] = "gaussian"
    vocabularies: tuple[str, ...] = ()
    """The word blocks that the appearance reads, if the features have them."""
    appearance_weight: float = 3.0
    margin: float = 3.5
    """If not 0, the KLR's logits are scaled to put a typical region's best topic this far above its next."""
    normalised: bool = False
    """Score by log n_k + log σ(f) of the nearest training region (RTM eq. 2), rather than by f."""
    mix_weight: float = 0.4
    mix_regions: float = 10
    """An image's mix counts its regions by area, as this many in all. 0 counts each region as one."""
    context_weight: float = 0.6
    potts_weight: float = 0.0
    smoothing: float = 1.0
    location_weights: tuple[float, ...] = (0.0, 0.5)
    """Validation chooses among these; without labels the first is used. Likewise below."""
    evidence_weights: tuple[float, ...] = (0.0, 0.5, 1.0)
    sweeps: int = 3

    regularisation: float = 0.1
    """μ."""
    regularisation_per_region: float = 0.0
    references: int = 400
    growth: int = 0
    """Reference points added in each round, from the worst explained regions."""
    rounds: int = 2
    steps: int = 6
    unlabelled_share: float = 0.5
    """The weight of all unlabelled regions together, beside that of all labelled ones."""
    weighted: bool = True
    """Whether regions are weighted by their labels and class. If not, each counts as one."""
    pool_documents: int = 128
    pool_regions: int = 4000

    hard_labels: bool = False
    validate_features: bool = True
    refine: bool = True


_PUBLISHED = {
    "margin": 0.0,
    "appearance_weight": 1.0,
    "mix_weight": 1.0,
    "mix_regions": 0,
    "smoothing": 0.0,
    "sweeps": 8,
    "weighted": False,
    "pool_documents": 2000,
    "pool_regions": 30_000,
    "refine": False,
}
_PAPER_RTM = _PUBLISHED | {
    "appearance": "intersection",
    "vocabularies": ("sift", "hue", "shape"),
    "normalised": True,
    "context_weight": 1.0,
    "location_weights": (1.0,),
    "evidence_weights": (1.0,),
    "regularisation": 0.0,
    "regularisation_per_region": 2e-5,
    "references": 200,
    "growth": 50,
    "rounds": 26,
    "steps": 5,
}
_SPATIAL_LTM = _PUBLISHED | {
    "appearance": "multinomial",
    "vocabularies": ("salient", "appearance"),
    "context_weight": 0.0,
    "location_weights": (0.0,),
    "evidence_weights": (0.0,),
    "rounds": 20,
}
_PREDECESSORS = {
    "spatial-ltm": _SPATIAL_LTM,
    "mrf-lda": _SPATIAL_LTM | {"potts_weight": 1.0},
    "lda": _SPATIAL_LTM | {"appearance": "lda", "mix_weight": 0.0},
}
_SWITCHES: dict[str, dict[str, object]] = {
    "context": {"context_weight": 0.0, "potts_weight": 0.0},
    "image_mix": {"mix_weight": 0.0},
    "smoothing": {"smoothing": 0.0},
    "location": {"location_weights": (0.0,)},
    "image_evidence": {"evidence_weights": (0.0,)},
    "unlabelled": {"unlabelled_share": 0.0},
    "validate_features": {"validate_features": False},
    "refine": {"refine": False},
}


def recipe_for(settings: ModelSettings) -> Recipe:
    values = dict(_PREDECESSORS.get(settings.model, _PAPER_RTM if settings.preset == "paper" else {}))
    if settings.multinomial and settings.model == "rtm":
        values |= {"appearance": "multinomial", "vocabularies": ("sift", "hue"), "appearance_weight": 1.0}
    for switch, off in _SWITCHES.items():
        if not getattr(settings, switch):
            values |= off
    return Recipe.model_validate(values | {"hard_labels": settings.hard_labels})
