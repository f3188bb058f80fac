"""Commands that bring in labels and categories, and edit classes."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rtm_core import RtmError
from rtm_core.errors import some
from rtm_napari.cli.arguments import Classes, Folder, Names, ZeroIs, open_project
from rtm_napari.cli.console import count, print_notes, print_table, progress_bars, say
from rtm_napari.cli.status import print_classes

if TYPE_CHECKING:
    from collections.abc import Callable

    from rtm_core.project import Imported


def label(
    folder: Folder,
    masks: Annotated[
        Path | None,
        typer.Argument(
            metavar="MASKS",
            help="Masks, or labelme, COCO, GeoJSON or ImageJ ROI files: a folder, or one file.",
        ),
    ] = None,
    classes: Classes = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="The masks name every class in their images.")
    ] = False,
    zero_is: ZeroIs = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the labels that masks disagree with.")
    ] = False,
    categories: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV with the columns image,category.")
    ] = None,
    subfolders: Annotated[
        bool, typer.Option("--subfolders", help="Take each image's folder as its category.")
    ] = False,
    **answers: Any,
) -> None:
    """Import masks or shapes as labels, or give images categories."""
    if masks is None and categories is None and not subfolders:
        raise RtmError(
            "There is nothing to import. Give a folder of masks, --categories FILE or --subfolders."
        )
    project = open_project(folder)
    if masks is not None:
        run = partial(project.import_masks, masks, classes, complete, zero_is)
        result = _import_masks(run, overwrite=overwrite, **answers)
        say(f"Imported labels for {count(len(result.images), 'image')}.")
        _print_imported(result)
        print_notes(result.notes)
    if categories is not None or subfolders:
        result = project.import_categories(categories)
        kinds = some(sorted(set(project.categories.values())), 20)
        say(f"Gave {count(len(result.images), 'image')} a category: {kinds}.")
        print_notes(result.notes)


def _import_masks(run: "Callable[..., Imported]", **answers: Any) -> "Imported":
    """On a terminal, doubts are put to the user. Elsewhere the error names the flag that settles them."""
    from rtm_core.annotations import AmbiguousMasks
    from rtm_core.project import WouldOverwrite

    try:
        with progress_bars() as progress:
            return run(progress=progress, **answers)
    except WouldOverwrite as error:
        if not sys.stdin.isatty():
            raise RtmError(f"{error} Add --overwrite to replace them.") from error
        answers["overwrite"] = typer.confirm(f"{error} Replace them?", abort=True)
    except AmbiguousMasks as error:
        if not sys.stdin.isatty():
            raise
        say(
            "\n".join(
                [error.question, *(f"  {value}: {meaning}" for value, meaning in error.answers.items())]
            )
        )
        answers[error.setting] = typer.prompt(" or ".join(error.answers)).strip()
    return _import_masks(run, **answers)


def _print_imported(result: "Imported") -> None:
    rows = [(each.value or "-", each.id, each.name, each.percent) for each in result.classes]
    rest = [("-", "-", "(unlabelled)", f"{result.unlabelled:.1%}")] if result.unlabelled else []
    print_table(["value", "class", "name", "pixels"], [*rows, *rest])


def accept(folder: Folder, names: Names) -> None:
    """Make the prediction for images their complete labels, and mark them done."""
    project = open_project(folder)
    planes = {name: project.source(name).planes for name in names}
    with progress_bars() as progress, project.one_step("Accept prediction"):
        for name, total in planes.items():
            for plane in range(total):
                project.accept_prediction(name, plane, progress)
    say(f"Accepted the prediction for {count(len(planes), 'image')}.")


def unlabel(folder: Folder, names: Names) -> None:
    """Erase the labels of images."""
    open_project(folder).clear_labels(names)
    say(f"Erased the labels of {count(len(set(names)), 'image')}. `rtm undo` brings them back.")


def edit_class(
    folder: Folder,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The class.")],
    rename: Annotated[str | None, typer.Option(metavar="NAME", help="Its new name.")] = None,
    color: Annotated[str | None, typer.Option(metavar="#RRGGBB", help="Its new colour.")] = None,
    merge_into: Annotated[str | None, typer.Option(metavar="NAME", help="The class to join.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Erase its labels and unname its topics.")] = False,
    **settings: Any,
) -> None:
    """Add, rename, recolour, merge or delete a class, count it, or make it the background."""
    project = open_project(folder)
    with project.one_step(f"{'Delete' if delete and merge_into is None else 'Edit'} class"):
        if rename is None and color is None and merge_into is None and not delete and not settings:
            project.add_class(name)
        id = project.legend.get_class(name).id
        project.configure_class(id, **settings)
        if color is not None:
            project.recolor_class(id, color)
        if rename is not None:
            project.rename_class(id, rename)
        if merge_into is not None:
            project.merge_classes(id, project.legend.get_class(merge_into).id)
        elif delete:
            project.delete_class(id)
    print_classes(project)
    if delete or merge_into is not None:
        say(f"`rtm undo` brings back {name} and its labels.")
