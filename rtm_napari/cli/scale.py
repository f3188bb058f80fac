"""The command that shows the working scale, and looks for a better one."""

from pathlib import Path
from typing import Annotated

import typer

from rtm_core import RtmError
from rtm_napari.cli.arguments import Folder, Weights, open_project
from rtm_napari.cli.console import print_table, progress_bars, say


def scale(
    folder: Folder,
    at: Annotated[float | None, typer.Option(metavar="N", help="Look at this scale instead.")] = None,
    preview: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write what the model sees of the first image, as a PNG."),
    ] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Try other scales on the labels.")] = False,
    weights: Weights = None,
) -> None:
    """Show the working scale. `rtm configure --scale` changes it."""
    from PIL import Image

    from rtm_core.project.insight import at_scale, compare_scales, duration, scale_in_use, scale_preview

    snapshot = open_project(folder).snapshot()
    snapshot = snapshot if at is None else at_scale(snapshot, at)
    name = snapshot.files.usable_tiles()[0].image
    in_use = scale_in_use(snapshot, name)
    say(f"The scale is {in_use.scale:g}. {in_use.description}")
    if preview:
        if preview.exists():
            raise RtmError(f"{preview} exists. Pick another name for the preview.")
        Image.fromarray(scale_preview(snapshot, name)).save(preview, "PNG")
    if not compare:
        if in_use.comparing:
            say(f"`--compare` tries other scales on your labels, in {duration(in_use.comparing)}.")
        return
    with progress_bars() as progress:
        found = compare_scales(snapshot, progress)
    print_table(
        ["scale", "labels predicted"], [(f"{s:g}", f"{share:.1%}") for s, share in found.accuracy.items()]
    )
    say(str(found))
    if found.best != found.present:
        cost = duration(scale_in_use(at_scale(snapshot, found.best), name).preparing)
        say(f"To use it, run `rtm configure` with `--scale {found.best:g}`, then `rtm train` ({cost}).")
