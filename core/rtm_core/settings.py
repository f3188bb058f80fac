"""Every parameter, declared once. Forms, flags, project.json and the reference page come from here."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rtm_core.errors import RtmError
from rtm_core.limits import MAX_TOPICS


class Settings(BaseModel):
    """Base of the settings groups: immutable, and strict about unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class FeatureSettings(Settings):
    """How pixels become a table of regions. Changing these prepares the images again."""

    features: Literal["deep", "classic", "paper"] = Field(
        "deep",
        title="Features",
        description="deep uses a pretrained network, downloaded once; classic needs no download; "
        "paper is classic with the papers' 30 regions and 4,000 words.",
    )
    scale: float = Field(
        0,
        ge=0,
        le=4,
        title="Working scale",
        description="The size at which the model sees the usual image: 0.5 is half. Lower is faster, and "
        "suits large things. 0 chooses from the images. Labels and masks keep the image's own size.",
    )
    match_scale: bool = Field(
        True,
        title="Match other resolutions",
        description="Bring an image with another pixel size or resolution to that of the usual one.",
    )
    region_size: int = Field(
        20,
        ge=4,
        le=5000,
        title="Region size",
        description="Smallest region, in working pixels. Lower keeps thinner structures; higher is faster.",
    )
    regions: int = Field(
        0,
        ge=0,
        le=100_000,
        title="Regions per image",
        description="About this many regions in each image, whatever its size. 0 goes by the region size.",
    )
    words: int = Field(
        0,
        ge=0,
        le=8000,
        title="Visual words",
        description="Size of the SIFT vocabulary; that of hue is a quarter. 0 is 600 for classic features "
        "and 4,000 for paper.",
    )


class ModelSettings(Settings):
    """How topics are learned from the regions."""

    topics: int = Field(
        0,
        ge=0,
        le=MAX_TOPICS,
        title="Topics",
        description="How many kinds of thing to look for. 0 picks a number from the images.",
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, title="Seed", description="The same seed gives the same result.")
    image_groups: int = Field(
        0,
        ge=0,
        le=100,
        title="Image groups",
        description="If no image has a category, sort the images into this many by their look. 0 does not.",
    )
    model: Literal["rtm", "spatial-ltm", "mrf-lda", "lda"] = Field(
        "rtm",
        title="Model",
        description="rtm is the region-centered topic model; the others are its predecessors.",
    )
    preset: Literal["default", "paper"] = Field(
        "default",
        title="Preset",
        description="paper runs the model as published, and is meant for the paper features.",
    )
    multinomial: bool = Field(
        False,
        title="Multinomial appearance",
        description="Score a region word by word, in place of kernel logistic regression.",
    )
    context: bool = Field(True, title="Context", description="Use which topics tend to lie next to which.")
    image_mix: bool = Field(
        True, title="Image mix", description="Favour the topics that the rest of the image holds."
    )
    smoothing: bool = Field(
        True, title="Smoothing", description="Let regions that look alike in one image share their evidence."
    )
    location: bool = Field(
        True,
        title="Location",
        description="Use where in the image a topic tends to be, if that proves to help.",
    )
    image_evidence: bool = Field(
        True, title="Image evidence", description="Use the look of the whole image, if that proves to help."
    )
    unlabelled: bool = Field(
        True, title="Learn from unlabelled regions", description="Train on the model's own guesses as well."
    )
    validate_features: bool = Field(
        True,
        title="Choose the feature mix",
        description="Weigh colour, texture and the network by how well they predict held-out images.",
    )
    refine: bool = Field(
        True,
        title="Refine to the pixel",
        description="Move mask outlines from region borders onto image edges.",
    )
    hard_labels: bool = Field(
        False, title="Hard labels", description="Force each painted region to its class, however it looks."
    )


S = TypeVar("S", bound=Settings)


def changed(settings: S, fields: Mapping[str, Any]) -> S:
    """Settings with these fields changed. A field given as None stays as it is."""
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        result = type(settings).model_validate(settings.model_dump() | given) if given else settings
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise RtmError(f"There is no setting called {name!r} here.") from error
        what = f"{name} cannot be {first['input']!r}" if name else "These settings do not go together"
        raise RtmError(f"{what}. {first['msg']}.") from error
    return settings if result == settings else result
