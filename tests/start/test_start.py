"""start.py's decisions, with the commands that it would run recorded instead."""

import importlib.util
from pathlib import Path

import pytest

DPKG_LISTING = "installed libgl1 \ninstalled libglib2.0-0t64 libglib2.0-0 (= 2.80)\nconfig-files xvfb \n"


@pytest.fixture
def start(monkeypatch):
    spec = importlib.util.spec_from_file_location("start", Path(__file__).parents[2] / "start.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.commands = []
    monkeypatch.setattr(module.subprocess, "call", lambda command, **_: module.commands.append(command))
    monkeypatch.setattr(module.subprocess, "check_output", lambda *_, **__: DPKG_LISTING)
    monkeypatch.setattr(module.shutil, "which", lambda name: name)
    return module


def test_root_installs_only_the_missing_packages(start):
    start.root_prefix = list
    start.install_system_packages(["libgl1", "libglib2.0-0", "xvfb"])
    assert start.commands[-1][-4:] == ("install", "-y", "--no-install-recommends", "xvfb")


def test_without_the_right_to_install_the_line_is_printed(start):
    start.root_prefix = lambda: None
    with pytest.raises(SystemExit, match="sudo apt-get install -y xvfb xauth"):
        start.install_system_packages(["libgl1", "xvfb", "xauth"])
    assert start.commands == []


def test_installing_is_repeated_only_when_the_requirements_change(start, tmp_path):
    start.ROOT = start.ENVIRONMENT = start.SCRIPTS = tmp_path
    start.PYTHON = tmp_path / "python"
    for name in ("python", "pip", "pyproject.toml"):
        (tmp_path / name).touch()
    start.install("gui")
    start.install("gui")
    assert [command[-1] for command in start.commands] == [".[gui]"]
    (tmp_path / "pyproject.toml").write_text("changed")
    start.install("gui")
    assert len(start.commands) == 2


@pytest.mark.parametrize(("screen", "virtual"), [(True, False), (False, True)])
def test_tests_get_a_virtual_screen_only_when_there_is_no_real_one(start, screen, virtual):
    start.has_screen = lambda: screen
    start.install = start.install_system_packages = lambda _: None
    start.main(["test", "-x"])
    [command] = start.commands
    assert (command[0] == "xvfb-run") == virtual
    assert command[-2:] == ("pytest", "-x")
