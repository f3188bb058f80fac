"""No lost work: crashes, full disks, other processes and other people's projects."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rtm_core import Project, RtmError

STROKE = np.ones((5, 5), np.uint8)
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="making links needs a privilege")

KILL_WHILE_SAVING = """
import os, random, shutil, signal, sys, time
import numpy as np
from rtm_core import Project

folder = sys.argv[1]

def flip(project):
    # One save that changes the classes and the labels of three images.
    project.undo() if project.undo_text == "Merge classes" else project.merge_classes(2, into=1)

project = Project.open(folder)
for name in project.images:
    project.set_labels(name, np.full((40, 60), 2, np.uint8))
shutil.copytree(folder, folder + "-start")
random.seed(0)
seen = set()
for trial in range(100):
    shutil.copytree(folder + "-start", folder, dirs_exist_ok=True)
    project = Project.open(folder)
    reader, writer = os.pipe()
    if not (child := os.fork()):
        for _ in range(2 + trial % 2):
            flip(project)
        os.write(writer, b".")
        while True:
            flip(project)
    os.read(reader, 1)
    time.sleep(random.uniform(0, 0.012))
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    project = Project.open(folder)
    values = {int(value) for name in project.images for value in np.unique(project.labels(name))}
    assert values == {len(project.classes)}, (values, project.classes)
    seen |= values
assert seen == {1, 2}
"""

PAINT_A_ROW = """
import sys
import numpy as np
from rtm_core import Project

project, row = Project.open(sys.argv[1]), int(sys.argv[2])
labels = project.labels("a")
print(flush=True)
input()
for column in range(20):
    labels[row, column] = row
    project.set_labels("a", labels)
"""


def edit_manifest(project, edit):
    path = project.folder / "project.json"
    fields = json.loads(path.read_text(encoding="utf-8"))
    edit(fields)
    path.write_text(json.dumps(fields), encoding="utf-8")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_killed_at_100_moments_it_opens_with_one_whole_state(small):
    subprocess.run([sys.executable, "-c", KILL_WHILE_SAVING, small.folder], check=True, timeout=200)
    project = Project.open(small.folder)
    project.add_class("water")
    assert len(list((small.folder / "labels").iterdir())) == 3
    assert len(list((small.folder / ".undo").iterdir())) == len(project.state.history.steps)
    assert not list(small.folder.glob(".*partial*"))


def test_two_processes_painting_one_image_keep_each_others_strokes(small):
    command, pipes = [sys.executable, "-c", PAINT_A_ROW, small.folder], {"stdin": -1, "stdout": -1}
    with subprocess.Popen([*command, "1"], **pipes) as one, subprocess.Popen([*command, "2"], **pipes) as two:
        for process in (one, two):
            process.stdout.readline()
        for process in (one, two):
            process.stdin.write(b"\n")
            process.stdin.flush()
    assert (one.returncode, two.returncode) == (0, 0)
    assert small.labels("a").sum(1)[:3].tolist() == [0, 20, 40]


def test_labels_of_another_process_can_be_erased_once_seen(small):
    Project.open(small.folder).set_labels("a", STROKE)
    labels = small.labels("a")
    assert labels.sum() == 25
    small.set_labels("a", labels * 0)
    assert Project.open(small.folder).labelled == ()


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failed_save_keeps_the_work_in_memory(small, monkeypatch, code):
    def fail(path, content):
        path.write_text("half")
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fail)
        for name in "ab":
            with pytest.raises(RtmError, match=os.strerror(code)):
                small.set_labels(name, STROKE)
    assert (small.unsaved, small.labelled) == (True, ("a", "b"))
    assert Project.open(small.folder).labelled == ()
    small.save()
    assert (small.unsaved, Project.open(small.folder).labelled) == (False, ("a", "b"))


def test_unsaved_work_never_replaces_another_process_and_can_go_elsewhere(small, tmp_path):
    (small.folder / ".lock").unlink(missing_ok=True)
    (small.folder / ".lock").mkdir()
    with pytest.raises(RtmError, match="Cannot save"):
        small.set_labels("a", STROKE)
    (small.folder / ".lock").rmdir()
    Project.open(small.folder).set_labels("b", STROKE)
    with pytest.raises(RtmError, match="Another program"):
        small.save()
    small.save_as(tmp_path / "deeper" / "rescued")
    assert Project.open(tmp_path / "project").labelled == ("b",)
    rescued = Project.open(tmp_path / "deeper" / "rescued")
    assert (rescued.labelled, rescued.missing) == (("a",), ())


def studied(folder):
    """A project from an earlier session, with an image of its own and one that was removed."""
    project = Project.create(folder, features="classic")
    project.add_class("cell")
    for name in "abc":
        project.add_array(name, np.arange(100, dtype=np.uint8).reshape(10, 10), "YX")
        project.set_labels(name, STROKE)
    project.remove_images(["c"])
    return Project.open(folder)


@pytest.mark.parametrize("renamed", ["study", "study/project"])
def test_work_is_rescued_after_the_folder_was_renamed(tmp_path, renamed):
    project = studied(tmp_path / "study" / "project")
    (tmp_path / renamed).rename(tmp_path / f"{renamed} old")
    with pytest.raises(RtmError, match="moved or deleted") as caught:
        project.set_labels("a", STROKE, origin=(5, 5))
    assert "space" not in str(caught.value)
    project.save_as(tmp_path / "rescued")
    shutil.rmtree(tmp_path / f"{renamed} old")
    rescued = Project.open(tmp_path / "rescued")
    assert (rescued.labels("a").sum(), rescued.labels("b").sum(), rescued.missing) == (50, 25, ())
    assert rescued.undo().text == "Paint" and rescued.labels("a").sum() == 25


def test_labels_and_model_are_rescued_after_the_folder_was_deleted(trained, tmp_path):
    expected = Project.open(trained.folder).class_map("scene_05")
    shutil.rmtree(trained.folder)
    with pytest.raises(RtmError, match="moved or deleted"):
        trained.set_labels("scene_06", STROKE)
    trained.save_as(tmp_path / "rescued")
    rescued = Project.open(tmp_path / "rescued")
    assert [rescued.labels(name).any() for name in rescued.images] == [True] * 4 + [False, True]
    assert np.array_equal(rescued.class_map("scene_05"), expected)


def test_work_is_rescued_after_another_process_replaced_the_label_files(tmp_path):
    project = studied(tmp_path / "project")
    project.folder.rename(tmp_path / "away")
    with pytest.raises(RtmError, match="Cannot save"):
        project.set_labels("a", STROKE, origin=(5, 5))
    (tmp_path / "away").rename(project.folder)
    Project.open(project.folder).clear_labels(["b"])
    project.save_as(tmp_path / "rescued")
    assert Project.open(tmp_path / "rescued").labels("b").sum() == 25


def test_one_damaged_file_does_not_stop_the_rescue_of_the_rest(tmp_path):
    next((studied(tmp_path / "project").folder / "labels").glob("a_*")).write_text("oops")
    Project.open(tmp_path / "project").save_as(tmp_path / "rescued")
    rescued = Project.open(tmp_path / "rescued")
    assert rescued.labels("b").sum() == 25
    with pytest.raises(RtmError, match="missing or damaged"):
        rescued.labels("a")


def test_the_history_goes_along_to_another_folder(tmp_path, write_image):
    project = studied(tmp_path / "project")
    write_image(tmp_path / "more" / "d.png")
    project.add_images(tmp_path / "more")
    project.undo()
    project.save_as(tmp_path / "far" / "away")
    shutil.rmtree(tmp_path / "project")
    project.redo()
    assert (project.images, project.missing, project.new_files()) == (("a", "b", "d"), (), {})
    assert list(project.state.folders) == ["../../more"]
    project.undo()
    project.undo()
    assert (project.images, project.missing, project.labels("c").sum()) == (("a", "b", "c"), (), 25)


KILL_WHILE_SAVING_AS = """
import os, sys
from rtm_core import Project

left, replace = int(sys.argv[3]), os.replace

def replace_or_die(*paths):
    global left
    if (left := left - 1) < 0:
        os._exit(9)
    replace(*paths)

os.replace = replace_or_die
Project.open(sys.argv[1]).save_as(sys.argv[2])
"""


@pytest.mark.parametrize("written", [0, 2, 9])
def test_a_killed_save_as_can_be_tried_again(tmp_path, written):
    project, target = studied(tmp_path / "project"), tmp_path / "copy"
    killed = subprocess.run(
        [sys.executable, "-c", KILL_WHILE_SAVING_AS, project.folder, target, str(written)]
    )
    assert killed.returncode == 9
    project.save_as(target)
    copy = Project.open(target)
    assert (copy.labels("b").sum(), copy.missing, copy.changed) == (25, (), ())
    assert not (target / ".unfinished").exists()


def test_save_as_replaces_no_file_of_the_users(tmp_path):
    project, theirs = studied(tmp_path / "project"), tmp_path / "copy" / "images" / "a.tif"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    for _ in range(2):
        with pytest.raises(RtmError, match="exists already"):
            project.save_as(tmp_path / "copy")
    assert theirs.read_text() == "mine"


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_saved_to(small, monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    for name in "ab":
        small.set_labels(name, STROKE)
    assert Project.open(small.folder).labelled == ("a", "b")


def test_a_manifest_spoiled_while_open_loses_no_stroke(small, tmp_path):
    (small.folder / "project.json").write_text("oops")
    with pytest.raises(RtmError, match="Another program"):
        small.set_labels("a", STROKE)
    small.save_as(tmp_path / "rescued")
    assert Project.open(tmp_path / "rescued").labelled == ("a",)


def test_opening_and_reading_write_nothing(small, listing):
    small.set_labels("a", STROKE)
    os.utime(small.path("b"), (1, 1))
    before = listing(small.folder)
    project = Project.open(small.folder)
    assert (project.labels("a").sum(), project.missing, project.changed, project.stale) == (25, (), (), True)
    assert project.regions("b").shape == (40, 60)
    assert listing(small.folder) == before


def test_a_newer_format_is_refused_by_name(small):
    edit_manifest(small, lambda fields: fields.update(format=7, novelty=1))
    with pytest.raises(RtmError, match=r"format version 7.*Upgrade"):
        Project.open(small.folder)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "images": 3', "[" * 100_000, '{"name": "other"}'])
def test_a_damaged_manifest_is_named(small, text):
    (small.folder / "project.json").write_text(text)
    with pytest.raises(RtmError, match=r"project\.json is damaged"):
        Project.open(small.folder)


@pytest.mark.parametrize("name", ["../a", "/tmp/a", "C:a", "x\\..\\..\\a", ""])
def test_image_names_cannot_lead_an_export_out_of_its_folder(small, name):
    edit_manifest(small, lambda fields: fields["images"].update({name: fields["images"]["a"]}))
    with pytest.raises(RtmError, match="not a relative file name"):
        Project.open(small.folder)


def test_label_files_cannot_be_outside_the_project(small):
    small.set_labels("a", STROKE)
    edit_manifest(small, lambda f: f["labels"]["a"]["patches"]["0-0-0"].update(file="../images/a.png"))
    with pytest.raises(RtmError, match="labels or model folder"):
        Project.open(small.folder)


def test_a_damaged_label_file_is_named(small):
    small.set_labels("a", STROKE)
    (path,) = (small.folder / "labels").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(RtmError, match=path.name):
        Project.open(small.folder).labels("a")


@needs_links
@pytest.mark.parametrize("part", ["labels", "cache", "images", ".lock"])
def test_links_in_a_project_are_not_written_through(small, tmp_path, listing, part):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (small.folder / part).unlink(missing_ok=True)
    (small.folder / part).symlink_to(elsewhere / "lock" if part == ".lock" else elsewhere)
    work = {"cache": small.prepare, "images": lambda: small.add_array("x", STROKE, "YX")}
    with pytest.raises(RtmError, match="link"):
        work.get(part, lambda: small.set_labels("a", STROKE))()
    assert listing(elsewhere) == {}


def test_a_new_project_never_mixes_with_other_files(small, tmp_path, write_image):
    with pytest.raises(RtmError, match="a project already"):
        Project.create(small.folder)
    write_image(tmp_path / "study" / "labels" / "a.png")
    with pytest.raises(RtmError, match="has a labels folder"):
        Project.create(tmp_path / "study")


def test_work_begun_without_a_project_is_recoverable(tmp_path):
    project = Project.scratch(features="classic")
    name = project.add_array("layer", np.arange(100, dtype=np.uint8).reshape(10, 10), "YX", scale=(2, 2))
    assert Project.recoverable() == []
    project.set_labels(name, STROKE * project.add_class("cell").id)
    (folder,) = Project.recoverable()
    Project.open(folder).save_as(tmp_path / "kept")
    kept = Project.open(tmp_path / "kept")
    assert (kept.labels(name).sum(), kept.placement(name)) == (25, {"scale": (2, 2)})
    assert round(kept.source(name).read().max() * 255) == 99
    assert not folder.exists()
