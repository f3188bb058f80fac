"""What napari sees of the plugin before it is opened."""

import subprocess
import sys

from napari.utils.shortcuts import default_shortcuts
from npe2 import PluginManifest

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


def test_no_key_is_one_of_naparis():
    taken = {str(key).replace("+", "-") for keys in default_shortcuts.values() for key in keys}
    assert "Shift-V" in taken and not taken & set(KEYS.values())


def test_the_reader_and_samples_load_without_the_numerics():
    code = "import sys, rtm_napari.reader, rtm_napari.launch"
    code += "; print(*{'numba', 'qtpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
