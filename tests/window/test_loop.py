"""The whole loop, with real clicks and keys."""

import shutil

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from scipy.ndimage import distance_transform_edt

from rtm_core import Project
from rtm_napari.launch import open_dock
from rtm_napari.panels.steps.export import RETRAIN_FIRST
from rtm_napari.reader import read_project

SKY, GRASS, PATH, HOUSE, WATER = range(1, 6)


def truth(scenes, name):
    return np.array(Image.open(scenes / "masks" / f"{name}.png"))


def stroke_inside(mask):
    """A short stroke in the middle of an area."""
    depth = distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    reach = max(1, int(depth.max()) - 7)
    return (row - reach, column), (row, column - reach), (row, column + reach), (row + reach, column)


def topics_of(project, scenes, value):
    """The topics that lie mostly on one true class."""
    pairs = [(project.topic_map(name), truth(scenes, name)) for name in project.images]
    topics, classes = (np.concatenate([side.ravel() for side in sides]) for sides in zip(*pairs, strict=True))
    return [
        topic
        for topic in np.unique(topics).tolist()
        if np.bincount(classes[topics == topic]).argmax() == value
    ]


def test_from_a_folder_to_masks_and_back(user, scenes, errors, tmp_path, qtbot, monkeypatch):
    # Earlier tests may have built the network in the session's cache.
    monkeypatch.setattr("rtm_core.features.deep.weights._folder", lambda: tmp_path / "no network")
    steps, folder = user.steps, tmp_path / "images"
    folder.mkdir()
    files = sorted((scenes / "images").iterdir())
    for file in files[:5]:
        shutil.copy(file, folder)

    # 1. Open a folder. Tests have no network, so the window offers classic features.
    user.click(steps.images.open_folder, folder)
    assert errors and "could not be downloaded" in user.banner
    errors.clear()
    user.take_offer("Choose weights", files[0])
    assert files[0].name in errors.pop()
    user.take_offer("Use classic")
    assert "Classic" in steps.footer.label.text() and "CPU" in steps.footer.label.text()
    user.choose(steps.images.menu, "Add files", [files[5]])
    user.click(steps.images.next)
    user.choose(steps.images.menu, "Remove this")
    project = user.project
    assert project.images == ("scene_01", "scene_03", "scene_04", "scene_05", "scene_06")
    assert np.array_equal(user.layer("scene_03"), Image.open(files[2]))

    # 2. Regions show unasked, and follow their setting.
    fine = user.layer("Region borders").sum()
    user.click(steps.images.regions_link)
    size = steps.images.regions.form.fields["region_size"].native
    size.selectAll()
    QTest.keyClicks(size, "90\r")
    user.settle()
    assert 0 < user.layer("Region borders").sum() < fine
    user.click(steps.images.regions_link)

    # 3. Discover.
    steps.discover.count.setValue(6)
    assert steps.discover.discover.property("next")
    user.click(steps.discover.discover)
    assert len(project.topics) == 6
    assert np.array_equal(user.layer("Topics"), project.topic_map("scene_03"))
    user.click(steps.explore)
    steps.workbench.open_tab(steps.workbench.context)
    user.settle()
    assert steps.workbench.context.isVisible()
    user.viewer.window.remove_dock_widget(steps.workbench)

    # 4. Name. One name on several topics makes one class.
    sky, grass = (topics_of(project, scenes, value) for value in (SKY, GRASS))
    for name, topics in (("sky", sky), ("grass", grass)):
        for topic in topics:
            user.name_topic(topic, name)
    assert [one.name for one in project.classes] == ["sky", "grass"]
    assert np.array_equal(user.layer("Classes") == 1, np.isin(user.layer("Topics"), sky))

    # 5. Paint a class that no topic is named for.
    while user.controller.image != "scene_01":
        user.press(Qt.Key.Key_N, Qt.KeyboardModifier.ShiftModifier)
    user.click(steps.paint.new_class, "house")
    user.drag(*stroke_inside(truth(scenes, "scene_01") == HOUSE))
    painted = project.labels("scene_01")
    assert set(np.unique(painted)) == {0, 3} and (truth(scenes, "scene_01")[painted > 0] == HOUSE).all()

    # 6. Retrain.
    classes, colors = project.classes, {topic.id: topic.color for topic in project.topics}
    assert steps.paint.retrain.property("next")
    user.click(steps.paint.retrain)
    assert project.classes == classes and not project.stale
    assert all(colors.get(topic.id, topic.color) == topic.color for topic in project.topics)
    assert (user.layer("Classes") == 3).sum() > (painted == 3).sum()

    # 7. Export, close and reopen.
    user.pick_class("sky")
    user.drag(*stroke_inside(truth(scenes, "scene_01") == SKY))
    user.click(steps.export.export, tmp_path / "masks", RETRAIN_FIRST)
    assert "5 images" in user.banner and not project.stale
    assert np.array_equal(Image.open(tmp_path / "masks" / "scene_05.png"), project.class_map("scene_05"))
    user.click(steps.bar.save, tmp_path / "project")
    before = {name: user.layer(name).copy() for name in ("My labels", "Topics", "Classes")}
    user.viewer.close()

    again = napari.Viewer(show=False)
    try:
        read_project(str(tmp_path / "project"))
        controller = open_dock(again).controller
        qtbot.waitUntil(lambda: "Classes" in again.layers and controller.workers.idle, timeout=60_000)
        assert controller.project.classes == classes
        for name, values in before.items():
            assert np.array_equal(again.layers[name].data, values)
    finally:
        again.close()


def test_part_of_a_topic_becomes_a_class_on_unpainted_images(user, show, project, scenes):
    """Three topics cannot hold five things, so the houses are part of a larger one."""
    show(project)
    user.steps.discover.count.setValue(3)
    user.click(user.steps.discover.discover)
    topics, house = user.layer("Topics"), truth(scenes, "scene_01") == HOUSE
    assert house[topics == np.bincount(topics[house]).argmax()].mean() < 0.7
    user.click(user.steps.paint.new_class, "house")
    user.drag(*stroke_inside(house))
    user.press(Qt.Key.Key_G)

    found, wanted = [], []
    for name in project.images[1:]:
        user.press(Qt.Key.Key_N)
        assert not user.layer("My labels").any()
        found.append(user.layer("Classes").ravel() == 1)
        wanted.append(truth(scenes, name).ravel() == HOUSE)
    found, wanted = np.concatenate(found), np.concatenate(wanted)
    assert (found & wanted).sum() / (found | wanted).sum() > 0.6


def test_painting_alone_with_live_training_gives_the_masks_of_the_api(user, show, project, scenes, tmp_path):
    shutil.copytree(project.folder.parent, tmp_path / "script")
    show(project)
    paint, classes = user.steps.paint, truth(scenes, "scene_01")
    user.click(paint.live)
    user.click(paint.new_class, "sky")
    user.drag(*stroke_inside(classes == SKY))
    assert project.model is None and "second class" in paint.retrain.toolTip()

    user.click(paint.new_class, "ground")
    user.drag(*stroke_inside(classes == GRASS))
    assert not project.stale and set(np.unique(user.layer("Classes"))) == {1, 2}

    script = Project.open(tmp_path / "script" / "project")
    script.add_class("sky"), script.add_class("ground")
    script.set_labels("scene_01", project.labels("scene_01"))
    script.train()
    assert np.array_equal(user.layer("Classes"), script.class_map("scene_01"))
