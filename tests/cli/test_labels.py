"""Labels in, and training sets out, from the command line."""

import io

import numpy as np
from PIL import Image


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_doubt_is_an_error_in_a_script_and_a_question_on_a_terminal(rtm, project, tmp_path, monkeypatch):
    mask = np.zeros(project.shape("scene_01"), np.uint8)
    mask[: len(mask) // 2], mask[0] = 1, 2
    Image.fromarray(mask).save(tmp_path / "scene_01.png")
    (tmp_path / "names.txt").write_text("background\ncat\ndog\n")
    command = "label", project.folder, tmp_path, "--classes", tmp_path / "names.txt"
    assert "--count-from 0" in rtm(*command, status=1)
    assert "1 1 cat 49.4% 2 2 dog 0.6% 0 3 background 50.0%" in " ".join(
        rtm(*command, "--count-from", 0).split()
    )
    rtm("undo", project.folder)
    monkeypatch.setattr("sys.stdin", Terminal("1\n"))
    assert "1 1 background 49.4% 2 2 cat 0.6% - - (unlabelled) 50.0%" in " ".join(rtm(*command).split())


def test_images_are_marked_done_and_exported(rtm, trained, tmp_path):
    rtm("accept", trained.folder, "scene_06")
    assert "5 of 6" in rtm("done", trained.folder, "--labelled")
    assert "4 of 6" in rtm("done", trained.folder, "scene_02", "--unmark")
    assert rtm("status", trained.folder, "--images").count("done") == 4
    assert "no image called" in rtm("done", trained.folder, "nowhere", status=1)
    said = rtm("training-set", trained.folder, "--out", tmp_path, "--format", "yolo", "--seed", 1)
    assert "for validation" in said and len(list(tmp_path.glob("labels/*/*.txt"))) == 4
