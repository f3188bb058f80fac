"""Commands that make a project and look after its images and settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rtm_core import RtmError
from rtm_napari.cli.arguments import (
    Axes,
    Folder,
    Images,
    Join,
    Names,
    Scheduler,
    Scores,
    Size,
    Weights,
    open_project,
)
from rtm_napari.cli.console import count, finish, print_notes, print_table, progress_bars, say
from rtm_napari.cli.flags import flag, shown
from rtm_napari.cli.status import print_changed

if TYPE_CHECKING:
    from rtm_core import Project

Channels = Annotated[
    str | None, typer.Option(metavar="A,B", help="Use only these channels, by name or number, or `all`.")
]


def init(
    folder: Folder,
    images: Images,
    axes: Axes = None,
    join: Join = None,
    pixel_size: Size = None,
    channels: Channels = None,
    scores: Scores = None,
    scheduler: Scheduler = None,
    weights: Weights = None,
    **settings: Any,
) -> None:
    """Make a project, and compute regions and features.

    Run again on the same project, it adds the images that are new and resumes where it stopped.
    """
    from rtm_core import Project

    if Project.exists(folder):
        project = Project.open(folder)
        _configure(project, channels, settings)
    else:
        project = Project.draft(folder, _channel_names(channels), **settings)
    _add(project, images, scores, scheduler, axes=axes, join=join, pixel_size=pixel_size)


def add(
    folder: Folder,
    images: Images,
    axes: Axes = None,
    join: Join = None,
    pixel_size: Size = None,
    scores: Scores = None,
    scheduler: Scheduler = None,
    weights: Weights = None,
) -> None:
    """Add images to a project."""
    _add(open_project(folder), images, scores, scheduler, axes=axes, join=join, pixel_size=pixel_size)


def _add(
    project: "Project", images: list[Path], scores: Path | None, scheduler: str | None, **reading: Any
) -> None:
    print_changed(project)
    with progress_bars() as progress:
        result = project.add_images(images, progress=progress, **reading)
        if scores is not None:
            project.add_score_maps(scores)
        unreadable = project.prepare(progress, scheduler)
    if damaged := [name for name in result.added if name in unreadable]:
        project.remove_images(damaged)
    added = count(len(result.added) - len(damaged), "image")
    say(f"Added {added}; {project.folder} has {len(project.images):,}.")
    if (scale := project.segmenter.next_files.scale.factor) != 1 and not project.feature_settings.scale:
        say(f"The images are seen at {scale:.2g} of their size. --scale changes that.")
    print_notes(result.notes)
    finish({**result.skipped, **unreadable})


def _configure(project: "Project", channels: str | None, settings: dict[str, Any]) -> None:
    project.configure(**settings)
    if channels is not None:
        project.choose_channels(_channel_names(channels))


def _channel_names(text: str | None) -> list[str] | None:
    return None if text is None or text == "all" else [name.strip() for name in text.split(",")]


def remove(folder: Folder, names: Names) -> None:
    """Take images and their labels out of a project. Their files stay."""
    project = open_project(folder)
    project.remove_images(names)
    say(f"Removed {count(len(set(names)), 'image')}; {count(len(project.images), 'image')} left.")
    say("`rtm undo` brings them back with their labels.")


def relink(
    folder: Folder, place: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where the images are now.")]
) -> None:
    """Find a project's missing images in another folder."""
    project = open_project(folder)
    with progress_bars() as progress:
        found = project.relink(place, progress)
    say(f"Found {count(len(found), 'image')}.")
    if missing := project.missing:
        raise RtmError(
            f"{count(len(missing), 'image')} not found in {place}, such as {missing[0]}. Try another folder."
        )


def exclude(
    folder: Folder,
    masks: Annotated[Path, typer.Argument(metavar="MASKS", help="Masks named after the images.")],
) -> None:
    """Leave out the areas where masks are not 0."""
    with progress_bars() as progress:
        result = open_project(folder).import_exclusions(masks, progress)
    say(f"Set the excluded area of {count(len(result.images), 'image')}.")
    print_notes(result.notes)


def configure(
    folder: Folder,
    channels: Channels = None,
    pixel_size: Size = None,
    scores: Scores = None,
    no_scores: Annotated[bool, typer.Option("--no-scores", help="Stop using score maps.")] = False,
    **settings: Any,
) -> None:
    """Change a project's settings, and list them.

    `--pixel-size` is for all its images, and `--pixel-size file` goes back to the files' own.
    """
    project = open_project(folder)
    if pixel_size is not None:
        project.set_pixel_size(pixel_size)
    _configure(project, channels, settings)
    if no_scores or scores is not None:
        project.add_score_maps(None if no_scores else scores)
    values = project.feature_settings.model_dump() | project.model_settings.model_dump()
    print_table(["setting", "value"], [(flag(name), shown(value)) for name, value in values.items()])
    if project.stale and project.topics:
        say("The model is older than these settings or the labels. Run `rtm train` to bring it up to date.")
