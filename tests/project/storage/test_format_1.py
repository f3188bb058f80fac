"""A project saved in format 1 opens whole. Never rewrite the fixture: add a migration instead."""

import shutil
from pathlib import Path

import numpy as np
import pytest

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


@pytest.fixture
def deep(tmp_path, real_weights):
    """A project with the default features, names and strokes, and its saved model. Gives its topic maps."""
    shutil.copytree(Path(__file__).with_name("format_1_deep"), tmp_path, dirs_exist_ok=True)
    with np.load(tmp_path / "expected.npz") as archive:
        return dict(archive)


def test_a_deep_format_1_project_opens_predicts_and_trains(deep, tmp_path):
    project = Project.open(tmp_path / "project")
    assert [each.name for each in project.classes] == ["sky", "grass", "path", "house"]
    assert [topic.class_id for topic in project.topics] == [1, 2, 3, 2, None, None, 4]
    assert not project.stale
    np.testing.assert_array_equal(project.labels("scene_01"), deep.pop("labels"))
    for name, topics in deep.items():
        assert (project.topic_map(name) == topics).mean() > 0.98
    classes = {name: project.class_map(name) for name in deep}
    project.train()
    for name, before in classes.items():
        assert (project.class_map(name) == before).mean() > 0.9


def test_a_format_1_saved_model_predicts_as_it_did(deep, tmp_path):
    outside = Project.load_model(tmp_path / "model.rtm").on_images(tmp_path / "images")
    for name in outside.images:
        assert (outside.topic_map(name) == deep[name]).mean() > 0.98
    assert len(outside.images) == 3
