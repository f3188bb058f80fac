import numpy as np
import pytest

from rtm_core import RtmError
from rtm_core.images.window import Window
from rtm_core.project.insight.accuracy import held_out
from rtm_core.project.insight.changes import change_map, compare
from rtm_core.project.insight.inspect import explain
from rtm_core.project.insight.maps import context_map, probability_map, uncertainty, uncertainty_map
from rtm_core.project.insight.places import Place


def test_the_factors_add_up_to_the_odds(discovered):
    snapshot = discovered.snapshot()
    doubt = uncertainty_map(snapshot, "scene_01", 0, None)
    row, column = np.unravel_index(doubt.argmax(), doubt.shape)
    found = explain(snapshot, Place("scene_01", 0, row, column))
    first, second = found.candidates[:2]
    lead = sum(first.support.values()) - sum(second.support.values())
    assert lead == pytest.approx(np.log(first.probability / second.probability), abs=0.01)
    assert 1 - first.probability + second.probability == pytest.approx(doubt.max(), abs=1e-4)
    regions = snapshot.regions("scene_01")
    assert found.pixels == np.sum(regions == regions[row, column])
    assert explain(snapshot, Place("scene_01", 0, -1, 5)) is None


def test_a_label_shows_as_support_for_its_class(trained):
    place = Place("scene_05", 0, 5, 5)
    assert not any(one.support["labels"] for one in explain(trained.snapshot(), place).candidates)
    trained.label_regions([place], 3)
    candidates = explain(trained.snapshot(), place).candidates
    assert max(candidates, key=lambda one: one.support["labels"]).topic.class_id == 3


def test_probability_and_context_maps_point_to_the_topic_in_any_window(discovered):
    snapshot, window = discovered.snapshot(), Window(10, 20, 90, 70)
    for compute, overall in ((probability_map, np.sum), (context_map, np.max)):
        maps = [compute(snapshot, "scene_02", 0, None, topic.id) for topic in discovered.topics]
        assert np.allclose(overall(maps, axis=0), 1, atol=1e-4)
        assert np.array_equal(compute(snapshot, "scene_02", 0, window, 1), maps[0][window.slices])
        assert np.mean(np.argmax(maps, axis=0) + 1 == snapshot.topic_map("scene_02")) > 0.7


def test_doubt_between_topics_of_one_class_is_no_doubt():
    probabilities = np.array([[0.5, 0.5, 0], [0.5, 0, 0.5]])
    assert uncertainty(probabilities, np.array([[1, 0], [1, 0], [0, 1]])) == pytest.approx([0, 1])


def test_a_merge_is_reported_as_one_topic_moving(discovered):
    before = discovered.snapshot()
    assert compare(before, before).share == 0
    discovered.merge_topics([1, 2])
    after = discovered.snapshot()
    (gone,) = {1, 2} - set(after.model.topics)
    changes = compare(before, after)
    assert (changes.moves[0].source.topics, changes.moves[0].target.topics) == ((gone,), (3 - gone,))
    name = next(iter(changes.images))
    changed = change_map(before, after, name, 0, None)
    assert changed.mean() == pytest.approx(changes.images[name], abs=0.02)
    assert changed[before.topic_map(name) == gone].mean() > 0.9


def test_held_out_strokes_are_mostly_right(trained, project):
    result = held_out(trained.snapshot())
    assert [item.title for item in result.classes] == [item.name for item in trained.classes]
    assert result.accuracy > 0.7
    assert np.nansum(result.rates, axis=1).max() == pytest.approx(1)
    with pytest.raises(RtmError, match="two images"):
        held_out(project.snapshot())
