import csv

import numpy as np
import pytest

from rtm_core.project.insight.context import ContextView, context_table, meeting_images
from rtm_core.project.insight.maps import meeting_map
from rtm_core.project.insight.survey import Survey, survey
from rtm_core.project.storage.legend_items import legend_items


def planted(project, adjacency):
    return Survey(project.model.topics, (), {}, np.array(adjacency, float), {}, {})


def test_adjacency_is_the_border_length_between_topics(discovered):
    snapshot = discovered.snapshot()
    expected = np.zeros((5, 5))
    for tile in snapshot.tiles():
        table, topics = (
            snapshot.segmenter.table(tile),
            snapshot.segmenter.inference(tile).probabilities.argmax(1),
        )
        for (one, other), length in zip(table.pairs, table.borders, strict=True):
            expected[topics[one], topics[other]] += length
            expected[topics[other], topics[one]] += length
    assert survey(snapshot).adjacency == pytest.approx(expected)


def test_independent_neighbours_have_a_lift_of_one(discovered):
    masses = np.array([1, 2, 3, 4, 10])
    found = planted(discovered, np.outer(masses, masses))
    for diagonal in (True, False):
        table = context_table(discovered.snapshot(), found, ContextView(diagonal=diagonal))
        assert np.nansum(table.values, axis=1) == pytest.approx(1)
        assert np.isnan(np.diag(table.values)).all() != diagonal
    assert context_table(discovered.snapshot(), found, ContextView(measure="lift")).values == pytest.approx(1)


def test_classes_gather_their_topics_and_leave_out_ignored_ones(discovered):
    discovered.name_topics({1: "a", 2: "a", 3: "b"})
    discovered.ignore_topic(5)
    table = context_table(discovered.snapshot(), planted(discovered, np.ones((5, 5))), ContextView("class"))
    assert [item.title for item in table.items] == ["a", "b", "Topic 4"]
    assert table.values[1] == pytest.approx([0.5, 0.25, 0.25])


def test_a_learned_row_is_a_column_of_c(discovered):
    snapshot = discovered.snapshot()
    table = context_table(snapshot, survey(snapshot), ContextView(source="learned"))
    assert table.values == pytest.approx(snapshot.model.context.T, abs=1e-4)


def test_the_csv_keeps_names_as_text(discovered, tmp_path):
    discovered.name_topics({1: "=1+1", 2: "細胞"})
    table = context_table(discovered.snapshot(), planted(discovered, np.ones((5, 5))), ContextView("class"))
    table.save(tmp_path / "context.csv")
    rows = list(csv.reader((tmp_path / "context.csv").read_text("utf-8-sig").splitlines()))
    assert rows[0] == ["around", "neighbour", "probability"]
    assert rows[2] == ["'=1+1", "細胞", "0.2"]


def test_meetings_are_found_and_drawn_along_the_border(trained):
    snapshot = trained.snapshot()
    sky, grass = legend_items(snapshot.legend, "class")[:2]
    found = meeting_images(survey(snapshot), sky, grass)
    assert [length for _, length in found] == sorted((length for _, length in found), reverse=True)
    classes = trained.class_map(found[0][0])
    marked = meeting_map(snapshot, found[0][0], 0, None, sky.topics, grass.topics) > 0
    border = (classes[:-1] == sky.class_id) & (classes[1:] == grass.class_id)
    assert border.any() and marked[:-1][border].all()
    assert set(classes[marked]) == {sky.class_id, grass.class_id} and marked.mean() < 0.25
