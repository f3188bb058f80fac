"""What strokes, names, blobs and another project's model teach."""

import cv2
import numpy as np
import pytest
from PIL import Image

from rtm_core import Project, RtmError
from rtm_core.images.window import Window
from rtm_core.project import blob_at

SKY, GRASS, PATH, HOUSE, WATER = range(1, 6)
DAB = np.full((3, 9), GRASS, np.uint8)


def truth(scenes, name):
    return np.array(Image.open(scenes / "masks" / f"{name}.png"))


def accuracy(project, scenes, names=None):
    return np.mean(
        [np.mean(project.class_map(name) == truth(scenes, name)) for name in names or project.images]
    )


def deepest(mask):
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return np.unravel_index(depth.argmax(), mask.shape)


def shown(project, name):
    return project.files.sparse(name, project.state.shown).read(0, Window.whole(project.shape(name)))


def test_what_was_shown_is_saved_and_follows_undo_and_class_edits(trained):
    before = trained.class_map("scene_05")
    trained.set_labels("scene_05", DAB)
    np.testing.assert_array_equal(shown(Project.open(trained.folder), "scene_05"), before)
    trained.merge_classes(SKY, into=PATH)
    trained.delete_class(HOUSE)
    np.testing.assert_array_equal(
        shown(trained, "scene_05"), np.array([0, PATH, GRASS, PATH, 0, WATER])[before]
    )
    trained.undo()
    trained.undo()
    np.testing.assert_array_equal(shown(trained, "scene_05"), before)
    trained.undo()
    assert not trained.state.shown


def test_what_was_shown_goes_with_the_labels_the_image_or_the_name(trained):
    for name in ("scene_06", "scene_04", "scene_05", "scene_06"):
        trained.set_labels(name, DAB, origin=(len(trained.state.history.done), 0))
    assert list(trained.state.shown) == ["scene_04", "scene_05", "scene_06"]
    trained.set_labels("scene_05", np.zeros(trained.shape("scene_05"), np.uint8))
    trained.remove_images(["scene_04"])
    assert list(trained.state.shown) == ["scene_06"]
    trained.name_topics({next(t.id for t in trained.topics if t.class_id == SKY): "water"})
    assert SKY not in shown(trained, "scene_06") and GRASS in shown(trained, "scene_06")


def test_imported_masks_and_erasing_say_nothing_of_the_rest(trained, scenes, tmp_path):
    Image.fromarray(truth(scenes, "scene_05")).save(tmp_path / "scene_05.png")
    trained.import_masks(tmp_path, classes=scenes / "classes.txt")
    trained.set_labels("scene_05", 0 * DAB)
    assert "scene_05" in trained.labelled and not trained.state.shown


def test_a_stroke_overrules_a_named_topic_in_its_area_and_keeps_the_rest(discovered):
    discovered.name_topics({topic.id: str(topic.id) for topic in discovered.topics})
    before = discovered.class_map("scene_01")
    row, column = deepest(before == 2)
    discovered.set_labels("scene_01", np.full((3, 40), 3), origin=(row, max(column - 20, 0)))
    discovered.train()
    after = discovered.class_map("scene_01")
    assert (
        after[(discovered.labels("scene_01") > 0) & (before == 2)] == 3
    ).mean() > 0.7  # One end is forgiven.
    assert (after[before == 2] == 3).mean() > 0.3
    assert (after == before)[before != 2].mean() > 0.98


@pytest.mark.parametrize("replacement", [0, GRASS])
def test_a_wrong_stroke_leaves_no_trace_once_erased_or_painted_over(trained, scenes, replacement):
    mask = truth(scenes, "scene_05")
    wrong, right = deepest(mask == GRASS), deepest(mask == SKY)
    trained.set_labels("scene_05", np.full((5, 15), WATER), origin=wrong)
    trained.train()
    assert accuracy(trained, scenes, ["scene_05"]) < 0.97
    trained.set_labels("scene_05", np.full((3, 9), SKY), origin=right)
    trained.set_labels("scene_05", np.full((5, 15), replacement), origin=wrong)
    trained.train()
    assert accuracy(trained, scenes, ["scene_05"]) > 0.98


def test_trimming_a_stroke_keeps_what_was_shown_and_undo_restores_the_order(trained):
    for name in ("scene_05", "scene_06"):
        trained.set_labels(name, np.full((3, 9), SKY))
    before = trained.state.shown
    trained.set_labels("scene_05", np.zeros((3, 2), np.uint8))
    assert list(trained.state.shown.items()) == list(before.items())
    trained.set_labels("scene_05", DAB, origin=(20, 0))
    trained.undo()
    assert list(trained.state.shown) == list(before)


def test_examples_are_replaced_when_their_images_change(discovered):
    discovered.name_topics({1: "a", 2: "b"})
    for name in discovered.images:
        discovered.exclude(name, np.ones((3, 3), bool))
    discovered.train()
    assert len(discovered.examples()) == 5
    for name in discovered.images:
        discovered.exclude(name, np.ones(discovered.shape(name), bool))
    with pytest.raises(RtmError, match="no data"):
        discovered.train()


def test_one_pixel_is_a_full_label(project, scenes):
    mask = truth(scenes, "scene_01")
    for value in range(1, 6):
        project.add_class(str(value), value)
        project.set_labels("scene_01", np.full((1, 1), value), origin=deepest(mask == value))
    project.train()
    assert accuracy(project, scenes, ["scene_01"]) > 0.9


def test_an_image_marked_complete_with_one_stroke_keeps_its_other_classes(trained, scenes, tmp_path):
    mask = np.zeros(trained.shape("scene_05"), np.uint8)
    mask[deepest(truth(scenes, "scene_05") == GRASS)] = GRASS
    Image.fromarray(cv2.dilate(mask, DAB)).save(tmp_path / "scene_05.png")
    Image.fromarray(truth(scenes, "scene_06")).save(tmp_path / "scene_06.png")
    trained.import_masks(tmp_path, classes=scenes / "classes.txt", complete=True)
    trained.train()
    assert "scene_05" in trained.complete and accuracy(trained, scenes, ["scene_05"]) > 0.9


def test_each_topic_has_examples_inside_it_which_outlast_retraining(discovered):
    examples, snapshot = discovered.examples(), discovered.snapshot()
    assert sorted(examples) == [topic.id for topic in discovered.topics]
    for topic, own in examples.items():
        inside = []
        for example in own:
            window, mask = example.patch.pixels(snapshot)
            inside += (discovered.topic_map(example.patch.tile.image, window=window)[mask] == topic).tolist()
        assert 4 <= len(own) <= 8 and np.mean(inside) > 0.9
        assert len({example.patch.tile.image for example in own}) > 1
    before = discovered.topic_map("scene_01")
    discovered.name_topics({1: "a", 2: "b", 3: "a"})
    discovered.train()
    assert Project.open(discovered.folder).examples() == examples
    assert (discovered.topic_map("scene_01") == before).mean() > 0.97
    discovered.merge_topics([4, 5])
    merged = discovered.examples()
    assert [merged[topic] for topic in (1, 2, 3)] == [examples[topic] for topic in (1, 2, 3)]
    assert merged[4] != examples[4] and 5 not in merged


def test_striking_out_needs_a_retrain_and_can_be_undone(discovered):
    discovered.name_topics({1: "a", 2: "b"})
    example = discovered.examples()[1][0]
    discovered.strike_example(1, example.id)
    assert discovered.stale and discovered.examples()[1][0].struck
    discovered.train()
    assert not discovered.stale and discovered.examples()[1][0].struck
    discovered.strike_example(1, example.id, struck=False)
    assert discovered.stale
    for _ in range(3):
        discovered.undo()
    assert not discovered.stale and not discovered.examples()[1][0].struck
    with pytest.raises(RtmError, match="no example"):
        discovered.strike_example(2, example.id)


@pytest.mark.parametrize("colors", [1, 2])
def test_automatic_discovery_of_flat_colours_gives_no_empty_topic(tmp_path, colors, real_weights):
    pixels = np.full((120, 160, 3), 128, np.uint8)
    pixels[:, 80 * (3 - colors) :] = (200, 30, 30)
    Image.fromarray(pixels).save(tmp_path / "flat.png")
    project = Project.create(tmp_path / "project", tmp_path / "flat.png")
    project.discover()
    assert np.unique(project.topic_map("flat")).tolist() == [topic.id for topic in project.topics]
    assert (len(project.topics) == 1) == (colors == 1)


def test_a_blob_is_one_connected_area_that_a_line_can_cut():
    topics = np.array([[1, 2, 2, 3, 1], [1, 2, 2, 3, 4], [3, 3, 3, 3, 4]])
    lookup, labels = np.array([0, 7, 7, 8, 0], np.uint8), np.zeros((3, 5), np.uint8)

    def blob(*position):
        return np.argwhere(blob_at(topics, lookup, labels, position)).tolist()

    assert blob(0, 0) == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]
    assert blob(1, 4) == [[1, 4], [2, 4]]
    labels[:2, 1] = 7
    assert blob(0, 0) == [[0, 0], [0, 2], [1, 0], [1, 2]]
    labels[:2, 1] = 8
    assert blob(0, 0) == [[0, 0], [1, 0]]
    assert blob(0, 1) == [[0, 1], [1, 1]]


def test_a_blob_holds_in_the_export_without_a_retrain(trained, scenes, tmp_path):
    before = trained.class_map("scene_05")
    position = deepest(before == HOUSE)
    trained.label_blob("scene_05", position, WATER)
    parts = cv2.connectedComponents((before == HOUSE).view(np.uint8), connectivity=4)[1]
    trained.export(tmp_path)
    expected = np.where(parts == parts[position], WATER, before)
    np.testing.assert_array_equal(Image.open(tmp_path / "scene_05.png"), expected)
    with pytest.raises(RtmError, match="does not fit"):
        trained.label_blob("scene_05", (-1, 5), WATER)


def test_training_builds_on_a_model_from_elsewhere(trained, scenes, tmp_path):
    trained.save_model(tmp_path / "model.rtm")
    other = Project.create(tmp_path / "other", sorted((scenes / "images").iterdir())[6:10])
    other.use_model(tmp_path / "model.rtm")
    before = accuracy(other, scenes)
    for name in ("scene_07", "scene_08"):
        other.set_labels(name, truth(scenes, name)[5:8, :30], origin=(5, 0))
        other.train()
        other = Project.open(other.folder)
    assert {topic.class_id for topic in other.topics} == {SKY, GRASS, PATH, HOUSE, WATER}
    assert accuracy(other, scenes) > before - 0.01
    other.configure(region_size=60)
    with pytest.raises(RtmError, match="another project's"):
        other.train()
