"""Every question that the window asks. Each returns None if the user backs out."""

from collections.abc import Sequence
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QColorDialog,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QHeaderView,
    QInputDialog,
    QListWidget,
    QListWidgetItem,
    QMessageBox,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from rtm_core.images import AmbiguousAxes
from rtm_core.settings import changed
from rtm_napari.widgets.forms import S, SettingsForm
from rtm_napari.widgets.text import caption, plain_label, tooltip

_TITLE = "Region Topics"


def folder(parent: QWidget, title: str, start: Path | None = None) -> Path | None:
    answer = QFileDialog.getExistingDirectory(parent, title, str(start or ""))
    return Path(answer) if answer else None


def file(parent: QWidget, title: str, kinds: str) -> Path | None:
    answer, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(answer) if answer else None


def files(parent: QWidget, title: str, kinds: str = "") -> list[Path] | None:
    return [Path(answer) for answer in QFileDialog.getOpenFileNames(parent, title, "", kinds)[0]] or None


def new_file(parent: QWidget, title: str, suggestion: Path, kinds: str = "") -> Path | None:
    answer, _ = QFileDialog.getSaveFileName(parent, title, str(suggestion), kinds)
    return Path(answer) if answer else None


def text(parent: QWidget, question: str, present: str = "") -> str | None:
    answer, accepted = QInputDialog.getText(parent, _TITLE, tooltip(question), text=present)
    return answer if accepted else None


def item(parent: QWidget, question: str, items: Sequence[str], editable: bool = False) -> str | None:
    """One of many items, or with `editable` a new one."""
    answer, accepted = QInputDialog.getItem(parent, _TITLE, tooltip(question), list(items), 0, editable)
    return answer if accepted else None


def color(parent: QWidget, present: str) -> str | None:
    answer = QColorDialog.getColor(QColor(present), parent)
    return answer.name() if answer.isValid() else None


def choice(parent: QWidget, question: str, answers: Sequence[str]) -> str | None:
    """One of a few answers, each on a button. The first is the default."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, _TITLE, "", QMessageBox.StandardButton.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(question)
    buttons = [box.addButton(caption(answer), QMessageBox.ButtonRole.AcceptRole) for answer in answers]
    box.setDefaultButton(buttons[0])
    box.exec()
    clicked = box.clickedButton()
    box.deleteLater()
    return answers[buttons.index(clicked)] if clicked in buttons else None


def several(parent: QWidget, question: str, items: Sequence[str], ticked: Sequence[str]) -> list[str] | None:
    listing = QListWidget()
    entries = [QListWidgetItem(name, listing) for name in items]
    for entry in entries:
        entry.setCheckState(Qt.CheckState.Checked if entry.text() in ticked else Qt.CheckState.Unchecked)
    if not _confirmed(parent, question, listing):
        return None
    return [entry.text() for entry in entries if entry.checkState() == Qt.CheckState.Checked]


def settings(parent: QWidget, question: str, present: S) -> S | None:
    """Settings, changed in a form."""
    form = SettingsForm(type(present))
    form.show_values(present)
    return changed(present, form.values()) if _confirmed(parent, question, form) else None


def table(parent: QWidget, title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Show a table beside the window, which goes on working."""
    dialog, listing = QDialog(parent), QTreeWidget()
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    listing.setRootIsDecorated(False)
    listing.setHeaderLabels(list(header))
    listing.addTopLevelItems([QTreeWidgetItem(list(row)) for row in rows])
    listing.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    QVBoxLayout(dialog).addWidget(listing)
    dialog.resize(360, 440)
    dialog.show()


def _confirmed(parent: QWidget, question: str, content: QWidget) -> bool:
    """`content` can still be read when this returns."""
    dialog = QDialog(parent)
    dialog.setWindowTitle(_TITLE)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    layout = QVBoxLayout(dialog)
    for widget in (plain_label(question), content, buttons):
        layout.addWidget(widget)
    accepted = dialog.exec()
    dialog.deleteLater()
    return bool(accepted)


_AXIS_WORDS = {"C": "channels", "S": "channels", "Z": "planes", "T": "time points", "Q": "planes"}


def axes(parent: QWidget, error: AmbiguousAxes) -> str | None:
    def described(order: str) -> str:
        sizes = zip(error.shape, order, strict=True)
        return ", ".join(f"{size} {_AXIS_WORDS[axis]}" for size, axis in sizes if axis in _AXIS_WORDS)

    answers = {f"{described(order)} ({order})": order for order in error.candidates}
    question = f"{error.path.name} has the shape {' × '.join(map(str, error.shape))}. What does it hold?"
    answer = choice(parent, question, list(answers))
    return answers[answer] if answer else None
