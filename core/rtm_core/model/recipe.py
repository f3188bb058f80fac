"""The numbers behind each model and preset."""

from rtm_core.regions.refine import Refinement
from rtm_core.settings import ModelSettings, Settings


class Smoothing(Settings):
    """How regions of one image that look alike share their evidence."""

    edge_weights: dict[str, float] = {"colour": 3.0, "contrast": 2.5, "relief": 1.0}  # noqa: RUF012
    """Of the blocks whose difference closes a border."""
    steps: int = 12
    """More carry evidence further."""
    kept: float = 0.06
    """The least share of its own score that a region keeps."""
    insulation: float = 0.2
    """A region whose weak borders add up to this share of its width listens half as much."""
    look_weights: dict[str, float] = {"colour": 0.3, "contrast": 0.3, "texture": 0.3}  # noqa: RUF012
    """Of the blocks from which the image's own look is learned."""
    look_references: int = 128
    look_ridge: float = 0.003
    look_gain: float = 2.0
    """The logit that the image's own look adds to the topic that it is sure of."""
    sharpness: float = 3
    """Higher makes the labelling that the look is fitted to more nearly hard."""


class Recipe(Settings):
    """Which factors a model has, what each weighs, and how long it trains. A weight of 0 leaves one out.

    It is saved with the model, so a change of these defaults leaves saved models as they were.
    """

    appearance: str = "gaussian"
    """A key of `APPEARANCES`."""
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
    link_prior: float = 1.0
    """η, the Dirichlet prior on which regions a topic draws its neighbours from. Higher spreads them."""
    potts_weight: float = 0.0
    plane_reach: float = 0.0
    """In a volume, the gap in pixels at which the next plane counts half as much as a region's own."""
    smoothing: Smoothing | None = Smoothing()
    location_weights: tuple[float, ...] = (0.0, 0.5)
    """Validation chooses among these; without labels the first is used. Likewise below."""
    evidence_weights: tuple[float, ...] = (0.0, 0.5, 1.0)
    least_presence: float = 0.03
    """Image evidence never puts a topic's chance of being in an image below this."""
    category_evidence: float = 25.0
    """What an image-level score of 1 is worth to a category, beside the mean log-likelihood of a region."""
    lda_prior: float = 0.1
    lda_sweeps: int = 15
    label_floor: float = 1e-4
    """ε, the likelihood of a topic that a region's label speaks against. Higher makes labels softer."""
    sweeps: int = 3

    regularisation: float = 0.1
    """μ."""
    regularisation_per_region: float = 0.0
    references: int = 400
    growth: int = 0
    """Reference points added in each round, from the worst explained regions."""
    rounds: int = 2
    anchored_rounds: int = 1
    """If not 0, the rounds when there are discovered topics, which give EM a good start."""
    steps: int = 6
    unlabelled_share: float = 0.5
    """The weight of all unlabelled regions together, beside that of all labelled ones."""
    weighted: bool = True
    """Whether regions are weighted by their labels and class. If not, each counts as one."""
    pool_documents: int = 128
    pool_regions: int = 4000
    labelled_regions: int = 2**13
    """Times `Space.appetite`, about the most that are drawn, which bounds the time of a retrain."""

    hard_labels: bool = False
    validate_features: bool = True
    refine: Refinement | None = Refinement(rounds=12)


_PHOTO_REFINEMENT = Refinement(rounds=2)
"""Things in photos have parts of many colours, which an outline that travels far would cut off."""
_DEFAULT = {"plane_reach": 12.0}
_PUBLISHED = {
    "margin": 0.0,
    "appearance_weight": 1.0,
    "mix_weight": 1.0,
    "mix_regions": 0,
    "smoothing": None,
    "sweeps": 8,
    "weighted": False,
    "anchored_rounds": 0,
    "pool_documents": 2000,
    "pool_regions": 30_000,
    "labelled_regions": 2**16,
    "refine": None,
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
    "smoothing": {"smoothing": None, "plane_reach": 0.0},
    "location": {"location_weights": (0.0,)},
    "image_evidence": {"evidence_weights": (0.0,)},
    "unlabelled": {"unlabelled_share": 0.0},
    "validate_features": {"validate_features": False},
    "refine": {"refine": None},
}


def recipe_for(settings: ModelSettings, photos: bool = False) -> Recipe:
    values = dict(_PREDECESSORS.get(settings.model, _PAPER_RTM if settings.preset == "paper" else _DEFAULT))
    if photos and "refine" not in values:
        values["refine"] = _PHOTO_REFINEMENT
    if settings.multinomial and settings.model == "rtm":
        values |= {"appearance": "multinomial", "vocabularies": ("sift", "hue"), "appearance_weight": 1.0}
    for switch, off in _SWITCHES.items():
        if not getattr(settings, switch):
            values |= off
    return Recipe.model_validate(values | {"hard_labels": settings.hard_labels})
