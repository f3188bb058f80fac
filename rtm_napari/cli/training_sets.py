"""Commands that approve masks, and write the approved ones as a training set."""

from typing import Annotated, Any

import typer

from rtm_core import RtmError
from rtm_napari.cli.arguments import Folder, Out, Weights, open_project
from rtm_napari.cli.console import count, finish, print_notes, progress_bars, say


def done(
    folder: Folder,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="IMAGES", help="Images, as `rtm status --images` names them."),
    ] = None,
    labelled: Annotated[bool, typer.Option("--labelled", help="All the images that have labels.")] = False,
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Approve the labels as they are, without the prediction.")
    ] = False,
    unmark: Annotated[
        bool, typer.Option("--unmark", help="Take the approval back. The labels stay.")
    ] = False,
    weights: Weights = None,
) -> None:
    """Mark images done: approve their masks, which no later training changes."""
    project = open_project(folder)
    chosen = list(dict.fromkeys([*(names or ()), *(project.labelled if labelled else ())]))
    if not chosen:
        raise RtmError("There is no image to mark. Name some, or label some and give --labelled.")
    if unmark:
        project.unmark_done(chosen)
    else:
        with progress_bars() as progress:
            project.mark_done(chosen, labels_only, progress)
    say(f"Marked {count(len(chosen), 'image')} {'not done' if unmark else 'done'}.")
    say(f"Done: {len(project.done):,} of {len(project.images):,}.")


def training_set(folder: Folder, out: Out, **settings: Any) -> None:
    """Write the images that are done, with their masks or polygons, split for training and validation."""
    with progress_bars() as progress:
        result = open_project(folder).export_training_set(out, progress, **settings)
    say(
        f"Wrote {count(len(result.train), 'image')} for training and {len(result.validation):,} for "
        f"validation to {result.folder}."
    )
    print_notes(result.notes)
    finish(result.skipped)
