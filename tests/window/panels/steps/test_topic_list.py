from qtpy.QtCore import Qt
from qtpy.QtGui import QTextDocument
from qtpy.QtWidgets import QLineEdit

from rtm_napari.layers.undo import Undo
from rtm_napari.panels.steps.topic_table import Column
from rtm_napari.panels.steps.topics import TopicsPanel
from rtm_napari.widgets import dialogs


def editor(panel):
    return next(edit for edit in panel.findChildren(QLineEdit) if edit.isVisible())


def names(project):
    return [
        row and project.legend.get_class(row).name for row in (topic.class_id for topic in project.topics)
    ]


def test_typing_names_makes_classes(show, discovered, hands, qtbot, qtlog):
    controller = show(discovered)
    panel = hands.open(TopicsPanel(controller))
    rows = panel.table.topics.rows
    assert all(row.share.endswith("%") and len(row.examples) == 3 for row in rows)
    assert not panel.table.pictures.get(rows[0].examples[0]).isNull()

    hands.click_item(panel.table, 0, Column.NAME)
    assert controller.selected_topic == 1
    qtbot.keyClicks(editor(panel), "<b>x")
    panel.surveys.changed.emit()
    hands.settle()
    qtbot.keyClicks(editor(panel), "</b>")
    qtbot.keyClick(editor(panel), Qt.Key.Key_Return)
    hands.settle()
    tip = QTextDocument()
    tip.setHtml(panel.table.topics.index(0, 0).data(Qt.ItemDataRole.ToolTipRole))
    assert "Topic 1: <b>x</b>" in tip.toPlainText()

    assert controller.selected_topic == 2
    qtbot.keyClicks(editor(panel), "<B")
    offered = editor(panel).completer().popup()
    qtbot.keyClick(offered, Qt.Key.Key_Down)
    qtbot.keyClick(offered, Qt.Key.Key_Return)
    hands.settle()
    assert names(discovered) == ["<b>x</b>", "<b>x</b>", None, None, None]

    qtbot.keyClicks(editor(panel), "<b>")
    qtbot.keyClick(editor(panel), Qt.Key.Key_Return)
    hands.settle()
    assert names(discovered)[2:] == ["<b>", None, None]
    assert not [record for record in qtlog.records if "editor" in record.message]

    qtbot.keyClick(editor(panel), Qt.Key.Key_Escape)
    qtbot.keyClick(panel.table, Qt.Key.Key_Escape)
    assert controller.selected_topic is None
    hands.click_item(panel.table, 3, Column.EXAMPLES)
    assert (controller.selected_topic, controller.image) == (4, rows[3].examples[1].tile.image)


def test_topics_are_moved_ignored_recoloured_merged_and_split(show, discovered, hands, monkeypatch):
    discovered.name_topics({5: "a&b"})
    controller = show(discovered)
    panel = hands.open(TopicsPanel(controller))
    assert not panel.merge.isEnabled() and "two or more" in panel.merge.toolTip()

    hands.click_item(panel.table, 0)
    hands.click_item(panel.table, 1, add=True)
    hands.pick(panel.move_to, "a&&b")
    assert names(discovered) == ["a&b", "a&b", None, None, "a&b"]
    hands.click(panel.ignore)
    assert [topic.ignored for topic in discovered.topics] == [True, True, False, False, False]
    hands.click(panel.ignore)
    assert not any(topic.ignored for topic in discovered.topics)
    Undo.of(controller).undo()
    assert sum(topic.ignored for topic in discovered.topics) == 2
    Undo.of(controller).undo()
    hands.settle()
    assert not any(topic.ignored for topic in discovered.topics)
    hands.click(panel.merge)
    assert len(panel.table.topics.rows) == len(discovered.topics) == 4

    hands.click_item(panel.table, 1)
    monkeypatch.setattr(dialogs, "color", lambda *_: "#123456")
    hands.click(panel.recolor)
    assert panel.table.topics.rows[1].color == discovered.topics[1].color == "#123456"
    hands.click(panel.split)
    assert len(panel.table.topics.rows) == 5
    controller.edit(lambda project: project.undo())
    hands.settle()
    assert len(panel.table.topics.rows) == 4
