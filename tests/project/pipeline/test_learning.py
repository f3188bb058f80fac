"""Discovery, names, training and topic edits, on the generated scenes."""

import shutil

import numpy as np
import pytest
from PIL import Image

from rtm_core import Cancelled, Project, RtmError
from rtm_core.features.extractor import Extractor
from rtm_core.model.corpus import Votes

NAMES = {1: "sky", 2: "grass", 3: "path", 4: "house", 5: "water"}


def truth(scenes, name):
    return np.asarray(Image.open(scenes / "masks" / f"{name}.png"))


def all_pixels(project, of="class_map"):
    return np.concatenate([getattr(project, of)(name).ravel() for name in project.images])


def largest_topics(project):
    return np.argsort(-np.bincount(all_pixels(project, "topic_map")))[: len(project.topics)].tolist()


def test_names_give_class_masks_at_once(discovered):
    discovered.name_topics({1: "sky", 3: "sky", 2: "grass"})
    discovered.ignore_topic(2)
    project = Project.open(discovered.folder)
    assert np.array_equal(all_pixels(project), np.isin(all_pixels(project, "topic_map"), [1, 3]))
    assert not project.stale
    assert project.classes[0].color == project.topics[0].color


def test_mending_a_name_leaves_no_empty_class(discovered):
    discovered.name_topics({1: "skyy"})
    discovered.name_topics({1: "sky"})
    assert [item.name for item in discovered.classes] == ["sky"]
    with pytest.raises(RtmError, match="no topic 9"):
        discovered.name_topics({2: "grass", 9: "x"})
    assert len(discovered.classes) == 1


def test_strokes_alone_give_every_pixel_a_class(trained, scenes):
    assert all_pixels(trained).all()
    assert (trained.class_map("scene_05") == truth(scenes, "scene_05")).mean() > 0.8
    trained.delete_class(5)
    assert trained.stale
    trained.train()
    assert set(all_pixels(trained)) <= {1, 2, 3, 4}
    assert not trained.stale


def test_one_class_is_not_enough(project):
    project.set_labels("scene_01", np.full((9, 9), project.add_class("sky").id))
    with pytest.raises(RtmError, match="second class"):
        project.train()


def test_training_keeps_names_and_colours_and_adopts_painted_classes(discovered, scenes):
    named = largest_topics(discovered)[0]
    discovered.name_topics({named: "big"})
    before = discovered.topics
    house = discovered.add_class("house").id
    discovered.set_labels("scene_01", (truth(scenes, "scene_01") == 4) * np.uint8(house))
    discovered.train()
    assert discovered.legend.topic(named) == before[named - 1]
    assert [topic.color for topic in discovered.topics[:5]] == [topic.color for topic in before]
    assert (discovered.class_map("scene_01")[truth(scenes, "scene_01") == 4] == house).mean() > 0.6


def test_a_retrain_counts_only_the_new_stroke_and_prepares_nothing(trained, monkeypatch):
    trained.train()
    counted, count = [], Votes.count
    monkeypatch.setattr(Votes, "count", lambda *given: counted.append(1) or count(*given))
    monkeypatch.setattr(Extractor, "prepare", None)
    trained.set_labels("scene_05", np.ones((3, 30), np.uint8))
    trained.train()
    assert len(counted) == 2  # The stroke, and what its image showed.


def test_work_done_during_a_retrain_is_kept(discovered):
    discovered.name_topics({1: "sky", 2: "grass"})
    discovered.set_labels("scene_01", np.ones((3, 30), np.uint8))
    outcome = discovered.snapshot().train()
    discovered.name_topics({2: "lawn"})
    discovered.set_labels("scene_02", np.ones((3, 30), np.uint8))
    discovered.apply(outcome)
    assert discovered.legend.get_class(discovered.legend.topic(2).class_id).name == "lawn"
    assert (discovered.labelled, discovered.stale) == (("scene_01", "scene_02"), True)


def test_cancelling_changes_nothing(discovered):
    def cancel(*_):
        raise Cancelled

    before = discovered.state
    with pytest.raises(Cancelled):
        discovered.discover(cancel, topics=3)
    assert discovered.state is before


@pytest.mark.parametrize("change", ["seed", "regions", "regions, then train"])
def test_names_and_colours_pass_to_matching_topics(discovered, change):
    named = largest_topics(discovered)[0]
    discovered.name_topics({named: "big"})
    color, before = discovered.legend.topic(named).color, all_pixels(discovered) > 0
    image = max(discovered.images, key=lambda name: discovered.class_map(name).sum())
    discovered.set_labels(image, discovered.class_map(image))
    if change != "seed":
        discovered.configure(region_size=60)
        assert np.array_equal(all_pixels(discovered) > 0, before)
    discovered.train() if change.endswith("train") else discovered.discover(seed=3)
    after = all_pixels(discovered) > 0
    assert (before & after).sum() / (before | after).sum() > 0.7
    assert color in [topic.color for topic in discovered.topics if topic.class_id]
    assert discovered.labelled == (image,)


def test_discovering_in_the_rest_keeps_the_named_topics(discovered):
    named = largest_topics(discovered)[0]
    discovered.name_topics({named: "big"})
    topic, before = discovered.legend.topic(named), all_pixels(discovered)
    discovered.discover(rest=True, topics=3)
    assert [each for each in discovered.topics if each.class_id] == [topic]
    assert (all_pixels(discovered) == before).mean() > 0.9


@pytest.mark.parametrize(
    ("edit", "count"),
    [
        (lambda project: project.merge_topics([1, 2]), 4),
        (lambda project: project.split_topic(largest_topics(project)[0]), 6),
        (lambda project: project.set_topic_count(3), 3),
        (lambda project: project.set_topic_count(8), 8),
        (lambda project: project.discover(topics=2), 2),
    ],
)
def test_topic_edits_can_be_undone(discovered, edit, count):
    topics, before = discovered.topics, all_pixels(discovered, "topic_map")
    edit(discovered)
    assert len({topic.color for topic in discovered.topics}) == count
    discovered.undo()
    reopened = Project.open(discovered.folder)
    assert reopened.topics == topics
    assert np.array_equal(all_pixels(reopened, "topic_map"), before)
    discovered.redo()
    assert len(Project.open(discovered.folder).model.topics) == count
    assert len(list((discovered.folder / "model").iterdir())) == 2


def test_accepting_a_prediction_keeps_the_strokes(trained):
    trained.set_labels("scene_06", np.full((4, 4), 5, np.uint8))
    expected = trained.class_map("scene_06")
    expected[:4, :4] = 5
    trained.accept_prediction("scene_06")
    assert np.array_equal(trained.labels("scene_06"), expected)
    assert trained.complete == {"scene_06"}
    trained.undo()
    assert (np.count_nonzero(trained.labels("scene_06")), trained.complete) == (16, frozenset())


def test_a_saved_model_predicts_alike_without_its_project(trained, scenes, tmp_path):
    expected = trained.class_map("scene_05")
    trained.save_model(tmp_path / "scenes.rtm")
    shutil.rmtree(trained.folder.parent)
    image = scenes / "images" / "scene_05.png"
    assert np.array_equal(
        Project.load_model(tmp_path / "scenes.rtm").on_images(image).class_map("scene_05"), expected
    )
    other = Project.create(tmp_path / "other", image)
    other.add_class("water")
    other.use_model(tmp_path / "scenes.rtm")
    ids = np.array([0, *(other.legend.get_class(name).id for name in NAMES.values())])
    assert np.array_equal(Project.open(other.folder).class_map("scene_05"), ids[expected])


def test_a_damaged_model_is_named_and_discovery_mends_it(discovered):
    (path,) = (discovered.folder / "model").glob("topics.*")
    path.write_bytes(b"oops")
    project = Project.open(discovered.folder)
    with pytest.raises(RtmError, match=path.name):
        project.topic_map("scene_01")
    project.discover(topics=3)
    assert set(project.topic_map("scene_01").ravel()) <= {1, 2, 3}


def test_learning_goes_on_without_a_missing_image(trained):
    trained.path("scene_06").unlink()
    assert list(Project.open(trained.folder).train().skipped) == ["scene_06"]
