"""Answers for masks that can be read in two ways."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from rtm_core.settings import Settings


class ImportSettings(Settings):
    """With "ask", masks that leave the matter in doubt are refused with a question."""

    count_from: Annotated[Literal["ask", "0", "1"], BeforeValidator(str)] = Field(
        "ask",
        title="Count from",
        description="The mask value of the first name in a class list that gives no values.",
    )
    read_by: Literal["ask", "index", "color"] = Field(
        "ask",
        title="Read palette masks by",
        description="Whether a pixel's class goes by its index in the palette, or by the colour it shows.",
    )
