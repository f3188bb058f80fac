"""Questions, example cards and blobs, with real keys and clicks."""

import numpy as np
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from rtm_napari.layers import blobs

Key = Qt.Key


def press(user, *keys):
    """To whatever has the focus, as a keyboard does."""
    for key in keys:
        target = user.steps.window().focusWidget() or QApplication.focusWidget()
        (QTest.keyClicks if isinstance(key, str) else QTest.keyClick)(target, key)
        user.settle()


def label_of(project, question):
    labels = project.labels(question.place.image, window=question.window)[question.mask]
    return np.unique(labels).tolist()


def test_keys_answer_agree_skip_and_go_back(user, show, trained):
    show(trained)
    page, layers = user.steps.questions, len(user.viewer.layers)
    user.press(Key.Key_J)
    assert page.isVisible() and not user.steps.paint.isVisible()

    first = page.asked.question
    assert trained.legend.get_class(first.guess).name in page.guess.text()
    press(user, Key.Key_Return)
    assert label_of(trained, first) == [first.guess] and "1 of the last 1" in page.score.text()
    assert not trained.stale

    second = page.asked.question
    wrong = second.guess % 5 + 1
    press(user, str(wrong))
    assert label_of(trained, second) == [wrong] and "1 of the last 2" in page.score.text()

    third = page.asked.question
    press(user, Key.Key_Space)
    assert label_of(trained, third) == [0] and page.asked.question.place != third.place
    press(user, Key.Key_Backspace)
    assert page.asked.question is third
    press(user, Key.Key_Backspace)
    assert page.asked.question is second and label_of(trained, second) == [0] and not trained.stale

    press(user, Key.Key_Tab, "<b>1 a", Key.Key_Return)
    assert label_of(trained, second) == [trained.legend.get_class("<b>1 a").id]
    assert page.choices.item(5).text() == "6  <b>1 a"
    fourth = page.asked.question
    press(user, "6")
    assert label_of(trained, fourth) == [6]
    assert len(user.viewer.layers) == layers

    user.click(page.locate)
    assert user.controller.image == page.asked.question.place.image and user.layer("Look here").any()
    press(user, Key.Key_Escape)
    assert user.steps.paint.isVisible() and not page.isVisible()


def test_questions_need_no_model_and_end_with_their_project(user, show, project, trained):
    show(project)
    page = user.steps.questions
    user.click(user.steps.paint.ask)
    assert not page.agree.isEnabled()
    press(user, Key.Key_Return, "1")
    assert not project.labelled
    press(user, Key.Key_Tab, "a", Key.Key_Return, Key.Key_Tab, "b", Key.Key_Return)
    press(user, Key.Key_Space)
    assert len(project.topics) == 2 and page.agree.isEnabled()
    show(trained)
    assert not page.isVisible() and page.asked is None


def test_the_card_shows_the_selected_topics_examples_and_strikes_them_out(user, show, discovered, qtbot):
    show(discovered)
    card = user.steps.topics.card
    assert not card.isVisible()
    user.name_topic(1, "one")
    qtbot.waitUntil(card.isVisible)
    assert card.examples == discovered.examples()[2]
    assert card.box(0).width() >= 100 and card.parentWidget().rect().contains(card.geometry())
    for struck in (True, False):
        QTest.mouseClick(card, Qt.MouseButton.LeftButton, pos=card.box(1).center())
        user.settle()
        assert [one.struck for one in discovered.examples()[2][:2]] == [False, struck]
        assert "left to name" in user.banner
    user.pick_class("one")
    assert not card.isVisible()


def test_the_bucket_previews_and_fills_the_predicted_blob(user, show, trained):
    show(trained).go_to("scene_05")
    user.settle()
    houses = user.layer("Classes") == 4
    at = tuple(np.argwhere(houses)[houses.sum() // 2])
    user.pick_class("water")
    user.click(user.steps.paint.tools.blob)
    user._mouse(QEvent.Type.MouseMove, user._on_screen(at), *[Qt.MouseButton.NoButton] * 2)
    user.settle()
    previewed = user.layer(blobs.NAME) > 0
    assert previewed[at] and houses[previewed].all() and previewed.sum() > 100
    user.drag(at)
    np.testing.assert_array_equal(trained.labels("scene_05"), 5 * previewed)
    assert not user.layer(blobs.NAME).any()
    user.click(user.steps.bar.undo)
    assert "scene_05" not in trained.labelled


def test_quick_clicks_on_blobs_are_undone_one_by_one(user, show, trained):
    show(trained).go_to("scene_05")
    user.settle()
    classes = user.layer("Classes").copy()
    user.pick_class("water")
    user.click(user.steps.paint.tools.blob)
    for value in (4, 3):
        user.drag(tuple(np.argwhere(classes == value)[(classes == value).sum() // 2]))
    user.click(user.steps.bar.undo)
    assert np.unique(classes[trained.labels("scene_05") > 0]).tolist() == [4]
