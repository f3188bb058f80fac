"""The whole loop with the default features, and so with the real network."""

import numpy as np
import pytest
import skimage.data
from PIL import Image

from rtm_core import Project
from rtm_napari.samples import sample_folder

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


def test_a_model_of_photos_sees_a_large_one_whole_and_a_sheet_of_them_as_it_is(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("astronaut", "camera", "rocket"):
        picture = Image.fromarray(getattr(skimage.data, name)()).convert("RGB").resize((140, 140))
        picture.save(tmp_path / "images" / f"{name}.png")
    project = Project.create(tmp_path / "project", tmp_path / "images")
    project.discover(topics=3)
    large = np.asarray(picture.resize((840, 840))) + np.random.default_rng(0).integers(-12, 13, (840, 840, 1))
    Image.fromarray(large.clip(0, 255).astype(np.uint8)).save(tmp_path / "large.png")
    Image.fromarray(np.tile(picture, (14, 14, 1))).save(tmp_path / "sheet.png")
    others = project.snapshot().on_images([tmp_path / "large.png", tmp_path / "sheet.png"])
    assert project.state.model.scale.whole
    assert (others.working_scale("large"), others.working_scale("sheet")) == (pytest.approx(1 / 6, 1e-3), 1)
    assert (others.topic_map("large")[3::6, 3::6] == project.topic_map("rocket")).mean() > 0.9


def test_tissue_is_not_taken_for_photos(tmp_path):
    assert (
        not Project.create(tmp_path / "project", sample_folder("tissue"))
        .segmenter.training_data()
        .corpus.photos
    )
