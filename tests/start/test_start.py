"""start.py's decisions, with the commands that it would run recorded instead."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

CHECK_OUTPUT = subprocess.check_output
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


@pytest.fixture
def checkout(start, tmp_path, monkeypatch):
    """An empty checkout, in which .venv is really made."""
    monkeypatch.setattr(subprocess, "check_output", CHECK_OUTPUT)
    for name in ("ENVIRONMENT", "SCRIPTS", "PYTHON", "ROOT"):
        setattr(start, name, tmp_path / getattr(start, name).relative_to(start.ROOT))
    (tmp_path / "pyproject.toml").touch()
    return tmp_path


def installs(start):
    return [command for command in start.commands if "install" in command]


@pytest.mark.parametrize("change", ["made for another version", "runs another build", "runs nothing"])
def test_an_environment_of_another_python_is_made_again(start, checkout, monkeypatch, change):
    start.install("gui")
    (start.ENVIRONMENT / "old").touch()
    if change == "made for another version":
        (start.ENVIRONMENT / "pyvenv.cfg").write_text("version = 3.9.2\n")
    elif change == "runs another build":
        monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: "3.12.1 (another)")
    else:
        start.PYTHON.unlink()
    start.install("gui")
    assert len(installs(start)) == 2
    assert not (start.ENVIRONMENT / "old").exists()


@pytest.mark.parametrize(
    ("name", "value"), [("version_info", (3, 15)), ("version_info", (3, 10)), ("maxsize", 2**31 - 1)]
)
def test_a_python_that_onnxruntime_lacks_is_refused(start, monkeypatch, name, value):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"64-bit Python 3\.11 to 3\.14"):
        patch.setattr(sys, name, value)
        start.main([])
    assert start.commands == []


def test_installing_is_repeated_only_when_the_requirements_change(start, checkout):
    start.install("gui")
    start.install("gui")
    [command] = installs(start)
    assert command[-3:] == ("--prefer-binary", "-e", ".[gui]")
    (checkout / "pyproject.toml").write_text("changed")
    start.install("gui")
    assert len(installs(start)) == 2


@pytest.mark.parametrize(("screen", "virtual"), [(True, False), (False, True)])
def test_tests_get_a_virtual_screen_only_when_there_is_no_real_one(start, screen, virtual):
    start.has_screen = lambda: screen
    start.install = start.install_system_packages = lambda _: None
    start.main(["test", "-x"])
    [command] = start.commands
    assert (command[0] == "xvfb-run") == virtual
    assert command[-2:] == ("pytest", "-x")
