"""docs/reference.md is current, and its examples run."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from rtm_core import Project

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "reference.md").read_text(encoding="utf-8")


def examples(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def in_scenes(scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(scenes, tmp_path / "scenes"))


def test_the_generated_tables_are_current():
    updated = runpy.run_path(str(DOCS / "update_reference.py"))["updated"]
    assert updated(PAGE) == PAGE, "Run: python docs/update_reference.py"


def test_the_methods_listed_exist():
    table = PAGE.partition("| job | methods")[2].partition("\n\n")[0]
    names = set(re.findall(r"[|,] `(\w+)", table))
    assert len(names) > 50
    assert names <= set(dir(Project))


def test_the_commands_run(rtm, in_scenes):
    for line in examples("sh").splitlines():
        rtm(*shlex.split(line, comments=True)[1:])
    assert Path("predicted", "areas.csv").read_text().count("scene_12") == 5


def test_the_python_runs(in_scenes):
    exec(examples("python"), {})
    assert len(list(Path("python-masks").glob("*.png"))) == 12
