"""napari's reader for project folders: dropping one on the window opens it in the dock."""

from collections.abc import Callable
from pathlib import Path

from rtm_napari.controller.recent import project_folder

NO_LAYERS = [(None,)]
"""Tells napari that reading went well and that it has no layers to add."""


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    return read_project if isinstance(path, str) and project_folder(Path(path)) else None


def read_project(path: str) -> list[tuple[None]]:
    import napari

    from rtm_core import RtmError
    from rtm_napari.launch import open_dock

    if (viewer := napari.current_viewer()) is None:
        raise RtmError(f"{path} is a project, which needs a napari window. In scripts, use rtm_core.Project.")
    open_dock(viewer).session.opener.open(Path(path))
    return NO_LAYERS
