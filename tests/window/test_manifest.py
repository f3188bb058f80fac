"""What napari sees of the plugin before it is opened."""

import subprocess
import sys

import numpy as np
import pytest
import zarr
from napari.utils.action_manager import action_manager
from napari.utils.shortcuts import default_shortcuts
from npe2 import PluginManifest
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication

from rtm_napari.panels.keys import KEYS
from rtm_napari.reader import get_reader, read_project


def test_the_manifest_is_valid():
    manifest = PluginManifest.from_distribution("rtm-napari")
    manifest.validate_imports()
    assert [sample.key for sample in manifest.contributions.sample_data] == ["tissue", "scenes"]


def test_the_reader_takes_only_projects(project):
    folder = project.folder
    assert get_reader(str(folder)) is get_reader(str(folder / "project.json")) is read_project
    assert get_reader(str(folder.parent / "images")) is get_reader(str(folder / "other.json")) is None


def drop(user, path):
    mime = QMimeData()
    mime.setUrls([QUrl.fromLocalFile(str(path))])
    how = Qt.DropAction.CopyAction, mime, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    for event in (QDragEnterEvent(QPoint(50, 50), *how), QDropEvent(QPointF(50, 50), *how)):
        QApplication.sendEvent(user.canvas, event)
    user.settle()


def test_only_projects_are_taken_from_what_is_dropped(user, project, tmp_path):
    zarr.save_array(str(tmp_path / "cells.zarr"), np.ones((8, 8), np.uint8))
    for path in (project.folder.parent / "images", tmp_path / "cells.zarr"):
        # Where two plugins could read a path, this raises.
        (layer,) = user.viewer.open(path, plugin=None)
        assert layer.source.reader_plugin == "napari"
    drop(user, tmp_path / "cells.zarr")
    assert len(user.viewer.layers) == 3 and user.project is None
    for path in (project.folder, project.folder / "project.json"):
        user.controller.set_project(None)
        drop(user, path)
        assert user.project.folder == project.folder


@pytest.fixture
def preferences():
    """Sets a key as napari's Preferences do."""
    name = "napari:toggle_grid"
    usual = action_manager.unbind_shortcut(name)
    yield lambda key: action_manager.bind_shortcut(name, key)
    action_manager.unbind_shortcut(name)
    for key in usual:
        action_manager.bind_shortcut(name, key)


def test_a_key_from_the_users_preferences_wins(user, show, project, preferences):
    show(project)
    user.press(Qt.Key.Key_N)
    preferences("N")
    user.press(Qt.Key.Key_N)
    grid = getattr(user.viewer, "canvas", user.viewer).grid
    assert grid.enabled and user.controller.image == "scene_02"


def test_no_key_is_one_of_naparis():
    taken = {str(key).replace("+", "-") for keys in default_shortcuts.values() for key in keys}
    assert "Shift-V" in taken and not taken & set(KEYS.values())


def test_the_reader_and_samples_load_without_the_numerics():
    code = "import sys, rtm_napari.reader, rtm_napari.launch"
    code += "; print(*{'numba', 'qtpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
