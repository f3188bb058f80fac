"""What a training set is written as."""

from typing import Literal

from pydantic import Field

from rtm_core.settings import Settings


class TrainingSetSettings(Settings):
    """The form of a training set, and its split."""

    format: Literal["masks", "palette", "coco", "yolo"] = Field(
        "masks",
        title="Format",
        description="masks are PNGs of class ids, and palette the same in colour; coco is one JSON file of "
        "polygons for each side; yolo is a text file of polygons for each image.",
    )
    validation: float = Field(
        0.2,
        ge=0,
        le=0.5,
        title="Validation share",
        description="The share of the images kept for validation.",
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, title="Seed", description="Another seed gives another split.")
