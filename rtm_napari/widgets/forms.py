"""magicgui forms made from the declaration of a settings class."""

from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from magicgui.widgets import CheckBox, create_widget
from pydantic.fields import FieldInfo
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QAbstractSpinBox, QFormLayout, QWidget

from rtm_core.settings import Settings
from rtm_napari.widgets.text import tooltip

S = TypeVar("S", bound=Settings)
_BOUNDS = {"ge": "min", "gt": "min", "le": "max", "lt": "max"}


class SettingsForm(QWidget, Generic[S]):
    """One control per field of `kind`, or per field in `names`. `fields` holds them by name."""

    changed = Signal()
    """The user changed a value; `show_values` does not emit it."""

    def __init__(self, kind: type[S], names: Iterable[str] | None = None) -> None:
        super().__init__()
        chosen = kind.model_fields if names is None else names
        self.fields = {name: _control(name, kind.model_fields[name]) for name in chosen}
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(3)
        for control in self.fields.values():
            control.changed.connect(self._on_change)
            if isinstance(control, CheckBox):
                layout.addRow(control.native)
            else:
                layout.addRow(control.label, control.native)

    def values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.fields.items()}

    def show_values(self, settings: S) -> None:
        for name, control in self.fields.items():
            with control.changed.blocked():
                control.value = getattr(settings, name)

    def _on_change(self) -> None:
        self.changed.emit()


def _control(name: str, field: FieldInfo) -> Any:
    options: dict[str, Any] = {"tooltip": tooltip(field.description or "")}
    annotation: Any = field.annotation
    if get_origin(annotation) is Literal:
        options["choices"] = list(get_args(annotation))
        annotation = None
    elif annotation in (int, float):
        options |= {"max": 2**31 - 1} | {
            option: getattr(rule, bound)
            for rule in field.metadata
            for bound, option in _BOUNDS.items()
            if hasattr(rule, bound)
        }
        if annotation is float:
            options["step"] = 0.01
    elif get_origin(annotation) is tuple:
        options["widget_type"] = "LiteralEvalLineEdit"
    control = create_widget(field.default, annotation, name, label=field.title or name, options=options)
    if isinstance(control.native, QAbstractSpinBox):
        # Typing 150 must not apply 1 and 15 on the way.
        control.native.setKeyboardTracking(False)
    return control
