"""Starts napari with the plugin open."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING

from rtm_napari import samples

if TYPE_CHECKING:
    from napari import Viewer

    from rtm_napari.dock import MainDock


def open_dock(viewer: Viewer) -> MainDock:
    """The viewer's main dock, opened if need be."""
    frame, dock = viewer.window.add_plugin_dock_widget("rtm-napari", "Make masks")
    frame.show()
    return dock


def tissue() -> list[samples.LayerData]:
    """File > Open Sample. The dock opens too, and swaps the layer for the whole collection."""
    return _with_dock(samples.tissue())


def scenes() -> list[samples.LayerData]:
    return _with_dock(samples.scenes())


def _with_dock(layers: list[samples.LayerData]) -> list[samples.LayerData]:
    import napari

    if (viewer := napari.current_viewer()) is not None:
        open_dock(viewer)
    return layers


def launch(path: Path | None = None) -> None:
    """Open a project, a folder of images, one image or the sample, and run until the window is closed."""
    import napari

    opener = open_dock(napari.Viewer()).session.opener
    # The libraries' objects last as long as the process, and each collection of them stalls the window.
    gc.freeze()
    if path is None:
        opener.open_sample("tissue")
    else:
        opener.open(Path(path))
    napari.run()
