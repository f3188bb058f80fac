"""Every use of napari's private names. A test fails, naming it, when one of them goes."""

from typing import Any

from napari import Viewer
from napari.layers import Labels


def is_mid_stroke(layer: Labels) -> bool:
    return layer._block_history


def last_stroke(layer: Labels) -> object:
    """What the layer's own undo would take back, or None."""
    return layer._undo_history[-1] if layer._undo_history else None


def can_redo(layer: Labels) -> bool:
    return bool(layer._redo_history)


def forget_history(layer: Labels) -> None:
    """Assigning `data` keeps the history."""
    layer._reset_history()


def screen_size(viewer: Viewer) -> Any:
    """The canvas's height and width. Before napari 0.10 they were private."""
    return viewer.canvas.size if hasattr(viewer, "canvas") else viewer._canvas_size


def make_gl_current(viewer: Viewer) -> None:
    viewer.window._qt_viewer.canvas.native.makeCurrent()
