import runpy
import shutil
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rtm_core import Project, Questions, RtmError
from rtm_core.project.insight import suggest
from rtm_core.project.insight.suggest import next_to_label

NAMES = ["", "sky", "grass", "path", "house", "water"]


def suggestions(project, count):
    seen = []
    for _ in range(count):
        seen.append(next_to_label(project.snapshot(), seen))
    return seen


def truth(scenes, name):
    return np.array(Image.open(scenes / "masks" / f"{name}.png"))


def true_name(scenes, question):
    values = truth(scenes, question.place.image)[question.window.slices][question.mask]
    return NAMES[np.bincount(values).argmax()]


def test_answers_alone_teach_every_class(project, scenes):
    questions = Questions(project)
    for _ in range(25):
        question = questions.next()
        questions.answer(question, true_name(scenes, question))
        if len(project.classes) > 1:
            project.train()
    values = np.zeros(256, int)
    values[[one.id for one in project.classes]] = [NAMES.index(one.name) for one in project.classes]
    assert len(project.classes) == 5
    assert all(
        (values[project.class_map(name)] == truth(scenes, name)).mean() > 0.9 for name in project.images
    )
    right, answered = questions.recent
    assert answered == 20 and right > 10
    assert not project.state.shown


def test_an_answer_is_an_ordinary_label_and_one_step(trained):
    questions = Questions(trained)
    question = questions.next()
    image, before = question.place.image, trained.labels(question.place.image)
    assert next_to_label(trained.snapshot()) == question.place
    assert (
        question.guess
        == np.bincount(trained.class_map(image)[question.window.slices][question.mask]).argmax()
    )
    made = questions.answer(question, " new  thing ")
    expected = before.copy()
    expected[question.window.slices][question.mask] = made.id
    assert made.name == "new thing" and trained.stale
    np.testing.assert_array_equal(Project.open(trained.folder).labels(image), expected)
    trained.undo()
    np.testing.assert_array_equal(trained.labels(image), before)
    assert len(trained.classes) == 5


def test_going_back_takes_back_a_skip_an_answer_and_its_new_class(trained):
    questions, labels = Questions(trained), trained.state.labels
    assert questions.back() is None
    first = questions.next()
    questions.answer(first, "typo")
    trained.train()
    second = questions.next()
    questions.skip(second)
    assert questions.next().place not in (first.place, second.place)
    assert questions.recent == (0, 1)
    assert (questions.back(), questions.back()) == (second, first)
    assert trained.state.labels == labels and not trained.legend.has_name("typo")
    trained.train()
    assert len(trained.topics) == 5


def test_going_back_spares_later_work_and_undo_corrects_the_score(discovered):
    questions = Questions(discovered)
    questions.answer(questions.next(), "new")
    discovered.name_topics({1: "new"})
    questions.back()
    assert not discovered.labelled and discovered.legend.names == {1: 1}
    questions.answer(questions.next(), "new")
    discovered.undo()
    assert questions.recent == (0, 0) and questions.back() is None


def test_an_answer_without_a_name_changes_nothing(trained):
    questions, state = Questions(trained), trained.state
    with pytest.raises(RtmError, match="needs a name"):
        questions.answer(questions.next(), " ")
    assert trained.state == state and not questions.seen


def test_a_labelled_collection_has_no_questions(trained):
    for name in trained.images:
        trained.set_labels(name, np.ones(trained.shape(name), np.uint8))
    with pytest.raises(RtmError, match="nothing left"):
        Questions(trained).next()


def test_questions_go_on_after_the_features_change(trained):
    trained.configure(region_size=200)
    question = Questions(trained).next()
    assert question.guess is None and question.mask.sum() >= 200


def test_suggestions_in_one_image_move_about(trained):
    trained.remove_images(trained.images[1:])
    assert len(set(suggestions(trained, 5))) == 5


def test_something_never_painted_is_suggested(trained, scenes, tmp_path):
    pixels = np.array(Image.open(scenes / "images" / "scene_07.png").convert("RGB"))
    height, width = pixels.shape[:2]
    strange = np.zeros((height, width), bool)
    strange[: height // 2, : 2 * width // 3] = True
    pixels[strange] = np.random.default_rng(0).integers((200, 0, 200), (256, 60, 256), (strange.sum(), 3))
    Image.fromarray(pixels).save(tmp_path / "strange.png")
    trained.add_images([tmp_path / "strange.png"])
    place = next_to_label(trained.snapshot())
    assert place.image == "strange" and strange[place.row, place.column]


def test_a_question_does_not_wait_for_many_images_to_be_prepared(trained, scenes, monkeypatch):
    known = trained.images
    trained.add_images(sorted((scenes / "images").iterdir())[6 : 7 + suggest.UNPREPARED])
    monkeypatch.setattr("rtm_core.features.extractor.Extractor.prepare", None)
    assert next_to_label(trained.snapshot()).image in known


def test_an_empty_project_is_refused(tmp_path):
    with pytest.raises(RtmError, match="no images"):
        next_to_label(Project.create(tmp_path / "empty").snapshot())


def test_the_simulated_users_learn_the_sample(scenes, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(folder := Path(__file__).parents[2] / "benchmarks")
    benchmark = runpy.run_path(str(folder / "simulated_user.py"))
    data = shutil.copytree(scenes, tmp_path / "scenes")
    (data / "train.txt").write_text("scene_01 scene_02 scene_03")
    (data / "test.txt").write_text("scene_04")
    options = Namespace(validate=False, images=None, features="classic")
    task = benchmark["prepare"](benchmark["DataSet"](data), tmp_path / "template", options)
    for user in ("names+strokes", "answers"):
        first, last = benchmark["run"](task, user, 0, (1, 8))
        assert last > first + 20
