"""What a user says about objects: how a class is counted, and which objects to cut or join."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from rtm_core.settings import Settings


class ClassSettings(Settings):
    """What a class stands for in the results. None of it needs a retrain."""

    count: bool = Field(
        False,
        title="Count",
        description="The class is made of things to count: specks go, holes close and neighbours are split.",
    )
    background: bool = Field(
        False, title="Background", description="The class is 0 in exports, has no objects and is not tinted."
    )
    smallest: int = Field(
        0,
        ge=0,
        le=10**9,
        title="Smallest size",
        description="Objects with fewer pixels or voxels are specks. 0 goes by each image's typical object.",
    )
    splitting: float = Field(
        0.5,
        ge=0,
        le=1,
        title="Splitting",
        description="How readily touching objects are split, from 0, never, to 1.",
    )


class Correction(Settings):
    """A line that the user drew. It is kept as drawn, so that it acts on any later model's objects."""

    action: Literal["cut", "join"]
    plane: NonNegativeInt
    points: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = Field(min_length=2)
    """Rows and columns."""
