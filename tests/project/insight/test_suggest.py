import runpy
import shutil
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rtm_core import Project, RtmError
from rtm_core.model.topic_model import TopicModel
from rtm_core.project.insight import suggest
from rtm_core.project.insight.suggest import next_to_label


def suggestions(project, count):
    seen = []
    for _ in range(count):
        seen.append(next_to_label(project.snapshot(), seen))
    return seen


def test_suggestions_vary_across_images_with_or_without_a_model(project, trained):
    for one in (project, trained):
        assert len({place.image for place in suggestions(one, 4)}) == 4


def test_suggestions_in_one_image_move_about(trained):
    trained.remove_images(trained.images[1:])
    assert len(set(suggestions(trained, 5))) == 5


def test_something_never_painted_is_suggested(trained, scenes, tmp_path):
    pixels = np.array(Image.open(scenes / "images" / "scene_07.png").convert("RGB"))
    height, width = pixels.shape[:2]
    strange = np.zeros((height, width), bool)
    strange[: height // 2, : 2 * width // 3] = True
    pixels[strange] = np.random.default_rng(0).integers((200, 0, 200), (256, 60, 256), (strange.sum(), 3))
    Image.fromarray(pixels).save(tmp_path / "strange.png")
    trained.add_images([tmp_path / "strange.png"])
    place = next_to_label(trained.snapshot())
    assert place.image == "strange" and strange[place.row, place.column]


def test_work_is_bounded(trained, monkeypatch):
    monkeypatch.setattr(suggest, "CANDIDATES", 2)
    inferred, infer = [], TopicModel.infer
    monkeypatch.setattr(TopicModel, "infer", lambda *arguments: inferred.append(1) or infer(*arguments))
    next_to_label(trained.snapshot())
    assert len(inferred) == 2


def test_an_empty_project_is_refused(tmp_path):
    with pytest.raises(RtmError, match="no images"):
        next_to_label(Project.create(tmp_path / "empty").snapshot())


def test_the_simulated_users_learn_the_sample(scenes, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(folder := Path(__file__).parents[3] / "benchmarks")
    benchmark = runpy.run_path(str(folder / "simulated_user.py"))
    data = shutil.copytree(scenes, tmp_path / "scenes")
    (data / "train.txt").write_text("scene_01 scene_02 scene_03")
    (data / "test.txt").write_text("scene_04")
    options = Namespace(validate=False, images=None, features="classic")
    task = benchmark["prepare"](benchmark["DataSet"](data), tmp_path / "template", options)
    for user in ("names", "suggested"):
        first, last = benchmark["run"](task, user, 0, (1, 8))
        assert last > first + 20
