"""The whole loop with the default features, and so with the real network."""

import numpy as np
import pytest
from PIL import Image

from rtm_core import Project

pytestmark = pytest.mark.usefixtures("real_weights")


def truth(scenes, name):
    return np.asarray(Image.open(scenes / "masks" / f"{name}.png"))


def test_discovered_topics_follow_the_classes(scenes, tmp_path):
    project = Project.create(tmp_path / "project", scenes / "images")
    project.discover()
    topics = np.concatenate([project.topic_map(name).ravel() for name in project.images])
    classes = np.concatenate([truth(scenes, name).ravel() for name in project.images])
    pure = sum(np.bincount(classes[topics == topic]).max() for topic in np.unique(topics))
    assert pure / len(topics) > 0.9


def test_strokes_segment_images_outside_the_project(scenes, tmp_path):
    files = sorted((scenes / "images").iterdir())
    project = Project.create(tmp_path / "project", files[:6])
    project.import_masks(scenes / "scribbles", classes=scenes / "classes.txt")
    project.train()
    result = project.predict(files[6:], tmp_path / "masks")
    assert len(result.written) == 6
    for name in result.written:
        mask = np.asarray(Image.open(tmp_path / "masks" / f"{name}.png"))
        assert (mask == truth(scenes, name)).mean() > 0.9
