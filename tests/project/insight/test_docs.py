"""The example in docs/workbench.md runs."""

import csv
import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs" / "workbench.md"


def test_the_workbench_example_runs(trained, tmp_path, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    trained.save_as(tmp_path / "study")
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    with Path("context.csv").open(encoding="utf-8-sig", newline="") as file:
        around = {row["around"] for row in csv.DictReader(file)}
    assert around == {one.name for one in trained.classes}
    assert "scene_0" in capsys.readouterr().out
