"""napari still has the private names that the plugin uses, and they mean what they did."""

import re
from pathlib import Path

import numpy as np

from rtm_napari import napari_compat


def test_naparis_private_names_are_there(viewer):
    layer = viewer.add_labels(np.zeros((9, 9), np.uint8))
    for name in ("_block_history", "_commit_staged_history", "_mouse_drag_gen", "_overlays"):
        assert hasattr(layer, name), f"napari's Labels has lost {name}: mend napari_compat.py."
    assert hasattr(viewer.window, "_qt_viewer"), "napari's Window has lost _qt_viewer: mend napari_compat.py."
    napari_compat.make_gl_current(viewer)
    assert len(napari_compat.screen_size(viewer)) == 2
    with layer.block_history():
        assert napari_compat.is_mid_stroke(layer)
        layer.paint((4, 4), 1)
    assert not napari_compat.is_mid_stroke(layer)
    napari_compat.set_polygon_points(layer, [[0.5, 0.5], [0.5, 8.5], [8.5, 8.5], [8.5, 0.5]])
    layer.selected_label = 2
    napari_compat.end_stroke(layer)
    assert (layer.data[1, 7], layer.data[7, 1], napari_compat.polygon_points(layer)) == (2, 1, [])


def test_no_other_file_uses_a_private_name_of_naparis():
    own = Path(napari_compat.__file__)
    private = re.compile(r"(layer|viewer|viewer\.window)\._[a-z]|napari[\w.]*\._")
    assert [file for file in own.parent.rglob("*.py") if private.search(file.read_text("utf-8"))] == [own]
