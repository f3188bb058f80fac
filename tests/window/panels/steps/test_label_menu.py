"""Labels from files and layers, and the done mark, in the window."""

import json

import numpy as np
from PIL import Image
from qtpy.QtWidgets import QTreeWidget

from rtm_core.project.exports import TrainingSetSettings
from rtm_napari.panels.steps.label_menu import NO_LIST, WITH_LIST, ZERO_CLASS
from rtm_napari.widgets import dialogs


def test_shapes_and_a_doubtful_list_are_imported(user, show, project, tmp_path):
    show(project)
    menu = user.steps.paint.menu
    shape = {"label": "<b>cell</b>", "points": [[5, 5], [24, 24]], "shape_type": "rectangle"}
    (tmp_path / "scene_01.json").write_text(json.dumps({"shapes": [shape]}))
    user.choose(menu, "Import shapes", [tmp_path / "scene_01.json"], ZERO_CLASS, "rest")
    assert np.sum(user.layer("My labels") == 1) == 400 and "<b>cell</b> (1.2%), rest (98.8%)" in user.banner

    Image.fromarray(np.resize(np.uint8([0, 1, 2]), project.shape("scene_02"))).save(tmp_path / "scene_02.png")
    (tmp_path / "names.txt").write_text("sky\ncat\ndog\n")
    user.choose(menu, "Import masks", tmp_path, WITH_LIST, tmp_path / "names.txt", "0 is sky, and 1 is cat")
    assert "1 = cat (33.3%)" in user.banner


def test_the_users_layers_are_imported_where_they_lie(user, show, project):
    show(project)
    menu, mask = user.steps.paint.menu, np.zeros(project.shape("scene_01"), np.int32)
    mask[100:110], mask[120] = 3, 4
    user.viewer.add_labels(mask, name="mine")
    user.choose(menu, "Import a layer", NO_LIST)
    assert np.array_equal(project.labels("scene_01"), mask)

    corners = np.array([[0, 0], [0, 10], [5, 10], [5, 0]])
    shapes = user.viewer.add_shapes([corners], name="drawn", scale=(2, 2), translate=(9.5, 19.5))
    user.choose(menu, "Import a layer", "drawn", "cell")
    mask[10:20, 20:40] = project.legend.get_class("cell").id
    assert np.array_equal(project.labels("scene_01"), mask)
    shapes.features, shapes.translate = {"Class": ["dirt"]}, (49.5, 19.5)
    user.choose(menu, "Import a layer", "drawn")
    assert project.labels("scene_01")[50, 20] == project.legend.get_class("dirt").id


def test_many_classes_are_listed_in_a_table(user, show, project):
    show(project)
    height, width = project.shape("scene_01")
    user.viewer.add_labels(np.indices((height, width))[0] // 16 + 1)
    user.choose(user.steps.paint.menu, "Import a layer", NO_LIST)
    last = user.steps.paint.more.findChild(QTreeWidget).topLevelItem(9)
    assert [last.text(column) for column in range(3)] == ["10", "class 10", f"{16 / height:.1%}"]


def test_a_done_image_goes_into_a_training_set(user, show, trained, tmp_path, monkeypatch):
    show(trained)
    monkeypatch.setattr(dialogs, "settings", user.answer)
    user.choose(user.steps.paint.menu, "This image is done")
    assert trained.done == ("scene_01",) and user.layer("My labels").all()
    assert "done" in user.steps.images.facts.text()
    user.choose(user.steps.export.menu, "Export a training set", TrainingSetSettings(format="coco"), tmp_path)
    assert (tmp_path / "annotations" / "train.json").is_file() and "1 image for training" in user.banner
    user.choose(user.steps.paint.menu, "This image is done")
    assert trained.done == ()
