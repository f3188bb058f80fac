"""Every parameter, declared once. Forms, flags, project.json and the reference page come from here."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from rtm_core.limits import MAX_TOPICS


class Settings(BaseModel):
    """Base of the settings groups: immutable, and strict about unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class FeatureSettings(Settings):
    """How pixels become a table of regions. Changing these prepares the images again."""

    features: Literal["deep", "classic"] = Field(
        "deep",
        title="Features",
        description="deep uses a pretrained network, downloaded once; classic needs no download.",
    )
    region_size: int = Field(
        20,
        ge=4,
        le=5000,
        title="Region size",
        description="Smallest region, in pixels. Lower keeps thinner structures; higher is faster.",
    )
    regions: int = Field(
        0,
        ge=0,
        le=100_000,
        title="Regions per image",
        description="About this many regions in each image, whatever its size. 0 goes by the region size.",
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
    seed: int = Field(
        0, ge=0, le=2**31 - 1, title="Seed", description="The same seed gives the same result."
    )
    model: Literal["rtm", "spatial-ltm", "mrf-lda", "lda"] = Field(
        "rtm",
        title="Model",
        description="rtm is the region-centered topic model; the others are its predecessors.",
    )
