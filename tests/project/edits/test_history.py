"""The undo history: in order, on disk, small, and blind to which fields a state has."""

import pickle

import numpy as np
import pytest
from pydantic import Field

from rtm_core import Project, RtmError
from rtm_core.project import Replayed
from rtm_core.project.edits import history
from rtm_core.project.storage.sparse_mask import SparseMask
from rtm_core.project.storage.state import State

STROKE = np.ones((5, 5), np.uint8)


def test_undo_says_where_it_changed_something(small):
    small.set_labels("b", STROKE, origin=(10, 20))
    small.set_complete("c")
    small.rename_class(1, "air")
    assert [small.undo() for _ in range(3)] == [
        Replayed("Rename class"),
        Replayed("Mark complete", "c"),
        Replayed("Paint", "b", (0,), (12, 22)),
    ]
    assert small.redo() == Replayed("Paint", "b", (0,), (12, 22))


def test_the_history_starts_after_the_first_images_and_settings(small, tmp_path, write_image):
    small.add_images(write_image(tmp_path / "d.png"))
    small.configure(regions=77)
    texts = [step.text for step in iter(small.undo, None)]
    assert texts == ["Change settings", "Add images", "Add class", "Add class"]
    assert small.images == ("a", "b", "c") and small.feature_settings.features == "classic"


def test_edits_in_one_step_are_made_together_or_not_at_all(small):
    with pytest.raises(RtmError, match="no image"), small.one_step("Answer"):
        small.set_labels("a", STROKE)
        small.set_labels("z", STROKE)
    assert (small.labelled, small.unsaved) == ((), False)
    with small.one_step("Answer"):
        small.set_labels("a", STROKE * small.add_class("water").id)
        Project.open(small.folder).set_labels("a", STROKE, origin=(20, 20))
    with small.one_step("Answer", continued=True):
        small.set_labels("b", STROKE)
    assert Project.open(small.folder).labels("a").sum() == 25 * 3 + 25
    assert small.undo().text == "Answer"
    assert (small.labelled, small.labels("a").sum(), len(small.classes)) == (("a",), 25, 2)


def test_a_stroke_can_be_painted_again_after_undo_beside_another_process(small):
    Project.open(small.folder).set_labels("a", STROKE, origin=(20, 20))
    small.set_labels("a", STROKE)
    small.undo()
    small.set_labels("a", STROKE)
    assert small.labels("a").sum() == 50


def test_a_retrain_that_is_no_step_keeps_redo_and_goes_back_with_the_last_edit(trained):
    first = trained.state.model
    trained.set_labels("scene_05", STROKE)
    trained.set_labels("scene_06", STROKE)
    trained.undo()
    second = trained.apply(trained.snapshot().train(), own_step=False).record.topics
    assert trained.redo().image == "scene_06" and trained.state.model == first
    trained.undo()
    assert trained.state.model.topics == second != first.topics and not trained.stale
    assert trained.undo().image == "scene_05" and trained.state.model == first


def test_a_step_holds_only_what_it_changed(tmp_path, write_image):
    for number in range(200):
        write_image(tmp_path / "images" / f"{number}.png", shape=(8, 8))
    project = Project.create(tmp_path / "project", tmp_path / "images", features="classic")
    with project.one_step("Paint"):
        for name in project.images:
            project.set_labels(name, STROKE * project.add_class("cell").id)
    project.set_labels("7", STROKE, origin=(3, 3))
    assert project.state.history.done[-1].size < 1000
    assert pickle.loads(pickle.dumps(project.state)).history.steps == ()


def test_old_steps_go_with_their_files(small, monkeypatch):
    monkeypatch.setattr(history, "DEPTH", 4)
    monkeypatch.setattr(history, "MIN_DEPTH", 2)
    for column in range(6):
        small.set_labels("a", STROKE, origin=(0, 5 * column))
    assert len(list((small.folder / ".undo").iterdir())) == 4
    monkeypatch.setattr(history, "MAX_BYTES", 1)
    small.set_labels("b", STROKE)
    assert len(list(iter(small.undo, None))) == 2 and small.labels("a").sum() == 5 * 25


def test_a_damaged_step_is_named_and_stops_no_other_work(trained):
    (trained.folder / trained.state.history.done[-1].file.name).write_text("oops")
    with pytest.raises(RtmError, match=r"step\..*damaged"):
        trained.undo()
    trained.apply(trained.snapshot().discover(topics=3), own_step=False)
    trained.set_labels("scene_06", STROKE)
    assert [step.text for step in iter(trained.undo, None)] == ["Paint"]


def test_undo_does_not_bring_back_a_damaged_file(small):
    small.set_labels("a", STROKE)
    next((small.folder / "labels").iterdir()).write_text("oops")
    project = Project.open(small.folder)
    project.clear_labels(["a"])
    with pytest.raises(RtmError, match="damaged"):
        project.undo()
    project.set_labels("b", STROKE)
    assert Project.open(small.folder).labelled == ("b",)


def test_a_new_field_of_the_state_follows_undo(small):
    class Richer(State):
        more: dict[str, SparseMask] = Field(default_factory=dict)

    small.set_labels("a", STROKE)
    before = Richer(**dict(small.state) | {"labels": {}}, more=small.state.labels)
    after = history.recorded(before, before.but(more={}), "Forget")
    back = history.undone(after, small.folder / "nowhere")
    assert back.more["a"].pixels("0-0-0").sum() == 25
    assert history.redone(back, small.folder).more == {}


def test_new_files_are_those_that_the_project_has_never_met(small, tmp_path, write_image):
    small.remove_images(["b"])
    small.add_images(write_image(tmp_path / "picked" / "one.png"))
    write_image(tmp_path / "picked" / "other.png")
    assert small.new_files() == {}
    new = write_image(tmp_path / "images" / "sub" / "a.png")
    assert Project.open(small.folder).new_files() == {tmp_path / "images": [new]}
    assert small.add_images(tmp_path / "images", only=[new]).added == ("sub/a",)
    assert small.new_files() == {}
