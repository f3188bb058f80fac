"""Commands that write masks, scores, reports and models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rtm_napari.cli.arguments import (
    Axes,
    Classes,
    Folder,
    Images,
    Join,
    Out,
    Scheduler,
    Scores,
    Size,
    Weights,
    ZeroIs,
    open_project,
)
from rtm_napari.cli.console import count, finish, print_notes, progress_bars, say
from rtm_napari.cli.status import print_changed, print_topics

if TYPE_CHECKING:
    from rtm_core.project.exports import ExportResult

Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A project's folder, or a file from `rtm save-model`.")
]


def print_export(result: "ExportResult") -> None:
    say(f"Wrote the masks of {count(len(result.written), 'image')} to {result.folder}.")
    print_notes(result.notes)
    finish(result.skipped)


def export(
    folder: Folder, out: Out, scheduler: Scheduler = None, weights: Weights = None, **settings: Any
) -> None:
    """Write the masks of a project's images.

    Painted pixels keep their label. An export that was interrupted resumes where it stopped.
    """
    project = open_project(folder)
    print_changed(project)
    with progress_bars() as progress:
        result = project.export(out, progress, scheduler=scheduler, **settings)
    print_export(result)


def predict(
    model: Model,
    images: Images,
    out: Out,
    axes: Axes = None,
    join: Join = None,
    pixel_size: Size = None,
    scores: Scores = None,
    scheduler: Scheduler = None,
    weights: Weights = None,
    **settings: Any,
) -> None:
    """Write the masks of images outside the project."""
    from rtm_core import Project

    with progress_bars() as progress:
        snapshot = Project.load_model(model)
        result = snapshot.predict(
            images, out, progress, axes, scores, join, pixel_size, scheduler=scheduler, **settings
        )
    print_export(result)


def evaluate(
    folder: Folder,
    masks: Annotated[Path, typer.Argument(metavar="MASKS", help="True masks, named after the images.")],
    classes: Classes = None,
    zero_is: ZeroIs = None,
    match: Annotated[
        bool, typer.Option("--match", help="Score topics, matched one to one with the classes.")
    ] = False,
    weights: Weights = None,
    **answers: Any,
) -> None:
    """Score the model's own prediction against true masks."""
    with progress_bars() as progress:
        result = open_project(folder).evaluate(
            masks, classes=classes, zero_is=zero_is, match=match, progress=progress, **answers
        )
    say(str(result))
    finish(result.skipped)


def report(
    folder: Folder,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The page to write.")] = Path(
        "report.html"
    ),
    weights: Weights = None,
) -> None:
    """Write one HTML page of topics, examples, context and areas."""
    project = open_project(folder)
    with progress_bars() as progress:
        project.report(out, progress)
    say(f"Wrote {out}.")
    finish(project.skipped)


def save_model(
    folder: Folder, file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as cells.rtm.")]
) -> None:
    """Write the model to one file, for `rtm predict`."""
    open_project(folder).save_model(file)
    say(f"Wrote {file}.")


def use_model(folder: Folder, model: Model) -> None:
    """Give a project a saved model, with its topics and names."""
    project = open_project(folder)
    project.use_model(model)
    print_topics(project)
