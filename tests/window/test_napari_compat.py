"""napari still has the private names that the plugin uses, and they mean what they did."""

import re
from pathlib import Path

import numpy as np

from rtm_napari import napari_compat


def test_naparis_private_names_are_there(viewer):
    layer = viewer.add_labels(np.zeros((9, 9), np.uint8))
    for name in ("_block_history", "_undo_history", "_redo_history", "_reset_history"):
        assert hasattr(layer, name), f"napari's Labels has lost {name}: mend napari_compat.py."
    assert hasattr(viewer.window, "_qt_viewer"), "napari's Window has lost _qt_viewer: mend napari_compat.py."
    napari_compat.make_gl_current(viewer)
    assert len(napari_compat.screen_size(viewer)) == 2
    with layer.block_history():
        assert napari_compat.is_mid_stroke(layer)
        layer.paint((4, 4), 1)
    assert not napari_compat.is_mid_stroke(layer)
    assert napari_compat.last_stroke(layer) is not None
    layer.undo()
    assert napari_compat.can_redo(layer)
    napari_compat.forget_history(layer)
    assert not napari_compat.can_redo(layer)


def test_no_other_file_uses_a_private_name_of_naparis():
    own = Path(napari_compat.__file__)
    private = re.compile(r"(layer|viewer|viewer\.window)\._[a-z]|napari[\w.]*\._")
    assert [file for file in own.parent.rglob("*.py") if private.search(file.read_text("utf-8"))] == [own]
