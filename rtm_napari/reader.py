"""napari's reader for a project.json, which opens its project in the dock.

It takes no folders: napari would ask which plugin to use for every folder and every .zarr.
"""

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
