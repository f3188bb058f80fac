"""Changing settings by name, with mistakes reported in the user's terms."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from rtm_core.errors import RtmError
from rtm_core.settings import Settings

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


def fields_of(kind: type[Settings], fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that belong to one group of settings."""
    return {name: value for name, value in fields.items() if name in kind.model_fields}
