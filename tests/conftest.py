"""Shared fixtures, and a guard that keeps tests off the network and out of the user's folders."""

from __future__ import annotations

import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from rtm_napari.samples import sample_folder

if TYPE_CHECKING:
    from rtm_core import Project

SCENES = sample_folder("scenes").parent
PROJECT_SCENES = 6
# platformdirs reads the first name on Linux and macOS, and the second on Windows.
DATA_VARIABLES = ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA")
OTHER_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "HF_HOME")
USER_ENVIRONMENT = dict(os.environ)
OFFLINE = 3
FETCH_WEIGHTS = f"""
import sys
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
try:
    print(hf_hub_download(sys.argv[1], sys.argv[2], revision=sys.argv[3], token=False))
except LocalEntryNotFoundError as error:
    if isinstance(error.__cause__, HfHubHTTPError):
        raise
    sys.exit({OFFLINE})
"""


def pytest_configure(config):
    """Set the guard before collection, since napari and huggingface_hub read the environment on import."""
    home = tempfile.TemporaryDirectory(prefix="rtm-tests-", ignore_cleanup_errors=True)
    patch = pytest.MonkeyPatch()
    config.add_cleanup(home.cleanup)
    config.add_cleanup(patch.undo)
    for variable in DATA_VARIABLES + OTHER_VARIABLES:
        patch.setenv(variable, str(Path(home.name, variable.lower())))
    patch.setenv("HF_HUB_OFFLINE", "1")
    connect = socket.socket.connect

    def connect_locally(self, address):
        if self.type == socket.SOCK_STREAM and isinstance(address, tuple):
            host = address[0]
            if host != "localhost" and not ipaddress.ip_address(host).is_loopback:
                pytest.fail(f"A test tried to connect to {host}.")
        return connect(self, address)

    patch.setattr(socket.socket, "connect", connect_locally)


@pytest.fixture(autouse=True)
def user_data(tmp_path_factory, monkeypatch) -> Path:
    """An empty user data folder, so that no test recovers another's scratch projects."""
    folder = tmp_path_factory.mktemp("user")
    for variable in DATA_VARIABLES:
        monkeypatch.setenv(variable, str(folder))
    return folder


@pytest.fixture(scope="session")
def scenes() -> Path:
    """The generated sample: images/, masks/, scribbles/ and classes.txt. Never write there."""
    return SCENES


@pytest.fixture(scope="session")
def weights_file() -> Path:
    """The published weights. A process outside the guard fetches them into the real hub cache."""
    from rtm_core.features.deep.weights import FILE, REPOSITORY, REVISION

    if given := USER_ENVIRONMENT.get("RTM_WEIGHTS"):
        return Path(given)
    command = [sys.executable, "-c", FETCH_WEIGHTS, REPOSITORY, FILE, REVISION]
    fetched = subprocess.run(command, env=USER_ENVIRONMENT, capture_output=True, text=True)
    if fetched.returncode == OFFLINE:
        pytest.skip("Offline, and the network's weights are not on this machine.")
    assert fetched.returncode == 0, fetched.stderr
    return Path(fetched.stdout.strip())


@pytest.fixture
def real_weights(weights_file, monkeypatch) -> None:
    """Lets a test use the default features."""
    monkeypatch.setenv("RTM_WEIGHTS", str(weights_file))


def _copy(template: Path, target: Path) -> Project:
    from rtm_core import Project

    shutil.copytree(template, target, dirs_exist_ok=True)
    return Project.open(target / "project")


@pytest.fixture(scope="session")
def _prepared_template(tmp_path_factory) -> Path:
    from rtm_core import Project

    folder = tmp_path_factory.mktemp("prepared")
    (folder / "images").mkdir()
    for path in sorted((SCENES / "images").iterdir())[:PROJECT_SCENES]:
        shutil.copy(path, folder / "images")
    Project.create(folder / "project", [folder / "images"], features="classic").prepare()
    return folder


@pytest.fixture(scope="session")
def _discovered_template(tmp_path_factory, _prepared_template) -> Path:
    folder = tmp_path_factory.mktemp("discovered")
    _copy(_prepared_template, folder).discover(topics=5, seed=0)
    return folder


@pytest.fixture(scope="session")
def _trained_template(tmp_path_factory, _prepared_template) -> Path:
    folder = tmp_path_factory.mktemp("trained")
    project = _copy(_prepared_template, folder)
    project.import_masks(SCENES / "scribbles", classes=SCENES / "classes.txt")
    project.train()
    return folder


@pytest.fixture
def project(_prepared_template, tmp_path_factory) -> Project:
    """scene_01 to scene_06 with classic features, prepared. Its own copies of them are in ../images."""
    return _copy(_prepared_template, tmp_path_factory.mktemp("project"))


@pytest.fixture
def discovered(_discovered_template, tmp_path_factory) -> Project:
    """Like `project`, with 5 unnamed topics."""
    return _copy(_discovered_template, tmp_path_factory.mktemp("project"))


@pytest.fixture
def trained(_trained_template, tmp_path_factory) -> Project:
    """Like `project`, trained with no discovery from strokes on scene_01 to scene_04.

    The class ids are the masks' values: 1 sky, 2 grass, 3 path, 4 house, 5 water.
    """
    return _copy(_trained_template, tmp_path_factory.mktemp("project"))
