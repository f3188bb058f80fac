"""Command-line flags made from the settings classes, so that a new field needs no code here."""

import inspect
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, get_args, get_origin

import typer

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

PER_RUN = ("topics", "seed", "model")
"""Model settings that each `rtm discover` starts afresh. The others stay with the project."""


class Flags(NamedTuple):
    """A settings class by name, since importing it takes longer than the rest of `rtm --help`."""

    reference: str
    without: tuple[str, ...] = ()

    def fields(self) -> "dict[str, FieldInfo]":
        fields = resolve_name(self.reference).model_fields
        return {name: field for name, field in fields.items() if name not in self.without}


FEATURES = Flags("rtm_core.settings:FeatureSettings")
MODEL = Flags("rtm_core.settings:ModelSettings")
LASTING = MODEL._replace(without=PER_RUN)
IMPORT = Flags("rtm_core.annotations:ImportSettings")
CLASS = Flags("rtm_core.objects:ClassSettings")
EXPORT = Flags("rtm_core.project.exports:ExportSettings")
TRAINING_SET = Flags("rtm_core.project.exports:TrainingSetSettings")


def with_flags(function: Callable[..., None], flags: Sequence[Flags]) -> Callable[..., None]:
    """A command whose `**settings` are flags. It gets only those given, for pydantic to check."""
    fields = {name: field for each in flags for name, field in each.fields().items()}
    own = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
    parameters = own + [_parameter(name, field) for name, field in fields.items()]

    def command(**values: Any) -> None:
        given = {name: value for name, value in values.items() if name not in fields or value is not None}
        function(**{name: _parsed(value, fields.get(name)) for name, value in given.items()})

    command.__doc__ = function.__doc__
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def choices(field: "FieldInfo") -> tuple[str, ...]:
    return tuple(map(str, get_args(field.annotation))) if get_origin(field.annotation) is Literal else ()


def shown(value: object) -> str:
    """A value as it is typed after its flag."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _parsed(value: Any, field: "FieldInfo | None") -> Any:
    return value.split(",") if field and get_origin(field.annotation) is tuple else value


def _parameter(name: str, field: "FieldInfo") -> inspect.Parameter:
    text = f"{field.description} Default: {shown(field.get_default(call_default_factory=True))}."
    annotation: Any
    if field.annotation is bool:
        option = typer.Option(f"{flag(name)}/{flag('no_' + name)}", help=text, show_default=False)
        annotation = Annotated[bool | None, option]
    else:
        metavar = "|".join(choices(field)) or ("N" if field.annotation in (int, float) else "VALUE")
        annotation = Annotated[
            str | None, typer.Option(flag(name), help=text, metavar=metavar, show_default=False)
        ]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
