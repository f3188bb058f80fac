"""`rtm undo` and `rtm redo`. Each command opens the project anew."""

import pytest

from rtm_core import Project


def contents(folder):
    project = Project.open(folder)
    return (
        project.images,
        project.legend,
        [project.labels(name).tobytes() for name in project.images],
    )


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["remove", "scene_02", "scene_03"], "Remove images"),
        (["unlabel", "scene_01"], "Clear labels (scene_01)"),
        (["class", "sky", "--delete"], "Delete class"),
        (["class", "sky", "--rename", "air", "--color", "#123456"], "Edit class"),
        (["accept", "scene_05", "scene_06"], "Accept prediction"),
    ],
)
def test_a_command_is_taken_back_whole(rtm, trained, words, text):
    before = contents(trained.folder)
    rtm(words[0], trained.folder, *words[1:])
    after = contents(trained.folder)
    assert f"Took back: {text}." in rtm("undo", trained.folder)
    assert contents(trained.folder) == before != after and not Project.open(trained.folder).stale
    rtm("redo", trained.folder)
    assert contents(trained.folder) == after
    assert "nothing to redo" in rtm("redo", trained.folder, status=1)


def test_a_new_project_has_nothing_to_undo(rtm, project):
    assert "nothing to undo" in rtm("undo", project.folder, status=1)
