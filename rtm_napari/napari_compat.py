"""Every use of napari's private names. A test fails, naming it, when one of them goes."""

from typing import Any

from napari import Viewer
from napari.layers import Labels


def is_mid_stroke(layer: Labels) -> bool:
    return layer._block_history


def end_stroke(layer: Labels) -> None:
    """End a drag or an outline where it is, and fill a polygon from the corners set so far."""
    corners, layer._overlays["polygon"].points = polygon_points(layer)[:-1], []
    if is_mid_stroke(layer):
        for drag in list(layer._mouse_drag_gen.values()):
            drag.close()
        if "brush_stroke" in layer._overlays:
            layer._overlays["brush_stroke"].active = False
        layer._block_history = False
        layer._commit_staged_history()
    if len(corners) > 2:
        layer.paint_polygon(corners, layer.selected_label)


def polygon_points(layer: Labels) -> list[Any]:
    """The corners of the polygon under way, and last the pointer. A pixel's centre is at its index + 0.5."""
    return list(layer._overlays["polygon"].points)


def set_polygon_points(layer: Labels, points: list[Any]) -> None:
    layer._overlays["polygon"].points = points


def screen_size(viewer: Viewer) -> Any:
    """The canvas's height and width. Before napari 0.10 they were private."""
    return viewer.canvas.size if hasattr(viewer, "canvas") else viewer._canvas_size


def make_gl_current(viewer: Viewer) -> None:
    viewer.window._qt_viewer.canvas.native.makeCurrent()
