"""The arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rtm_core import Project


def _install_weights(file: Path | None) -> None:
    if file is not None:
        from rtm_core.features import install_weights

        install_weights(file)


Folder = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project's folder.")]
Images = Annotated[list[Path], typer.Argument(metavar="IMAGES", help="Image files, or folders of them.")]
Names = Annotated[
    list[str], typer.Argument(metavar="IMAGES", help="Images, as `rtm status --images` names them.")
]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write to.")]
Axes = Annotated[
    str | None,
    typer.Option("--axes", metavar="AXES", help="The axes of files that do not say, such as ZYX or CYX."),
]
Join = Annotated[
    str | None,
    typer.Option(
        metavar="PATTERN", help='Join files into stacks or channels by their names, such as "_z{z}_{c}".'
    ),
]
Size = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE", help="The size of a pixel, in place of the files': 0.5um, or 0.5x0.5x2um for a stack."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use the dask.distributed cluster at this address.")
]
Weights = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", callback=_install_weights, help="A local copy of the network's model.safetensors."
    ),
]
Scores = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Per-pixel score maps to use as features, one file per image."),
]
Classes = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Its nth name is the class of mask value n.")
]
ZeroIs = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The class of mask value 0, which otherwise means not labelled."),
]


def open_project(folder: Path) -> "Project":
    from rtm_core import Project

    return Project.open(folder)
