"""Drop-down lists whose entries stand for Python values, and check boxes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QCheckBox, QComboBox

from rtm_core.project import LegendItem
from rtm_napari.widgets.controls import explain, swatch


class Choice(QComboBox):
    """Calls `chosen` when the user picks an entry. It never widens its dock, however long the entries."""

    def __init__(self, purpose: str, chosen: Callable[[], object], entries: Mapping[str, Any] | None = None):
        super().__init__()
        self._values: list[Any] = []
        self._shown: list[tuple[str, str, Any]] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(4)
        self.setMaxVisibleItems(20)
        explain(self, purpose)
        self.activated.connect(lambda _: chosen())
        self.offer(entries or {})

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    def offer(self, entries: Mapping[str, Any], members: Iterable[tuple[LegendItem, Any]] = ()) -> None:
        """List plain entries, then items with their swatches. The choice stays if it is still there."""
        shown = [(text, "", value) for text, value in entries.items()]
        shown += [(item.title, item.color, value) for item, value in members]
        if shown != self._shown:
            previous = self.value if self._values else shown[0][2]
            self._shown, self._values = shown, [value for _, _, value in shown]
            self.clear()
            for text, color, _ in shown:
                self.addItem(swatch(color) if color else QIcon(), text)
            self.choose(previous)

    def choose(self, value: Any) -> None:
        """Show a value, or else the first, without calling `chosen`."""
        self.setCurrentIndex(self._values.index(value) if value in self._values else 0)


def check_box(text: str, purpose: str, toggled: Callable[[], object], checked: bool = False) -> QCheckBox:
    made = QCheckBox(text)
    made.setChecked(checked)
    explain(made, purpose)
    made.toggled.connect(lambda _: toggled())
    return made
