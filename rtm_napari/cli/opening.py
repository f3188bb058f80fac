"""`rtm open`: the window, or the sample's masks where there is no screen for one."""

import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from rtm_core import RtmError, WeightsUnavailable
from rtm_napari.cli.arguments import Weights
from rtm_napari.cli.console import count, progress_bars, say

QT_BINDINGS = ("PyQt6", "PySide6", "PyQt5")


def open_window(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="FOLDER | PROJECT", help="Images or a project; the sample if left out."),
    ] = None,
    weights: Weights = None,
) -> None:
    """Open napari with the plugin."""
    if path is not None and not path.exists():
        raise RtmError(f"{path} does not exist. Give a folder of images or a project.")
    if not has_screen():
        if path is not None:
            raise RtmError(
                f"There is no screen to show {path} on. Use `rtm init` and the other commands instead."
            )
        _run_sample()
    elif find_spec("napari") is None or not any(map(find_spec, QT_BINDINGS)):
        raise RtmError('The window needs napari and Qt. Install them with: pip install "rtm-napari[gui]"')
    else:
        from rtm_napari.launch import launch

        launch(path)


def has_screen() -> bool:
    variables = ("DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, variables))


def _run_sample() -> None:
    from rtm_core import Project
    from rtm_napari.samples import sample_folder

    say("There is no screen, so the sample runs without a window.")
    folder = Path(tempfile.mkdtemp(prefix="rtm-sample-"))
    with progress_bars() as progress:
        project = Project.create(folder / "project", [sample_folder("tissue")], progress)
        try:
            project.discover(progress)
        except WeightsUnavailable:
            say("The network's weights cannot be downloaded, so it uses `--features classic`.")
            project.configure(features="classic")
            project.discover(progress)
        project.export(folder / "masks", progress, topics=True, overlays=True)
    say(f"Found {count(len(project.topics), 'topic')} in {count(len(project.images), 'image')}.")
    say(
        f"Masks:    {folder / 'masks'}\nPictures: {folder / 'masks' / 'overlays'}\nProject:  {project.folder}"
    )
