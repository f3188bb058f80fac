"""A project saved in format 1 opens whole. Never rewrite the fixture: add a migration instead."""

import shutil
from pathlib import Path

import numpy as np

from rtm_core import Project


def test_format_1_opens_predicts_and_trains(tmp_path):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path, dirs_exist_ok=True)
    project = Project.open(tmp_path / "project")
    with np.load(tmp_path / "expected.npz") as archive:
        expected = dict(archive)
    assert [(each.id, each.name) for each in project.classes] == [(1, "sky"), (2, "細胞")]
    assert [(topic.id, topic.class_id) for topic in project.topics] == [(1, None), (2, 1), (3, None), (4, 2)]
    assert project.model.categories == ("country", "village")
    assert not project.stale
    np.testing.assert_array_equal(project.labels("scene_01"), expected.pop("labels"))
    for name, topics in expected.items():
        assert (project.topic_map(name) == topics).mean() > 0.98
    project.train()
    assert (project.topic_map("scene_02") == expected["scene_02"]).mean() > 0.9
