"""The ticks that count the chosen class or make it the background, and its count in the open image."""

from functools import partial
from typing import Any

from qtpy.QtWidgets import QCheckBox, QWidget

from rtm_core.objects import ClassSettings
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.widgets.controls import button, enable, explain, row
from rtm_napari.widgets.text import plain_label


def chosen_settings(controller: Controller) -> ClassSettings | None:
    classes = controller.project.classes if controller.project else ()
    return next((one.settings for one in classes if one.id == controller.selected_class), None)


def set_for_chosen(controller: Controller, name: str, value: Any, continued: bool = False) -> None:
    """Change a setting of the chosen class. `continued` changes, as of a slider, are one step to undo."""
    if (id := controller.selected_class) is None:
        return

    def change(project: Any) -> None:
        with project.one_step(f"{ClassSettings.model_fields[name].title}: class {id}", continued):
            project.configure_class(id, **{name: value})

    controller.edit(change)


class ClassTicks(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._objects = controller, Canvas.of(controller).objects
        self.boxes: dict[str, QCheckBox] = {}
        for name in ("count", "background"):
            field = ClassSettings.model_fields[name]
            self.boxes[name] = box = QCheckBox(field.title)
            explain(box, f"For the chosen class. {field.description}")
            box.clicked.connect(partial(self._tick, name))
        self.count = plain_label(wrap=False)
        self.details = button("Objects…", "Adjust, cut and join the objects, and see their measures.")
        self.details.setObjectName("rtm_link")
        self.setLayout(row(*self.boxes.values(), self.count, self.details, stretch=self.count))
        for signal in (controller.labels_changed, controller.selection_changed, self._objects.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _tick(self, name: str, *_: object) -> None:
        set_for_chosen(self._controller, name, self.boxes[name].isChecked())

    def _refresh(self) -> None:
        settings = chosen_settings(self._controller)
        for name, box in self.boxes.items():
            box.setChecked(getattr(settings, name, False))
            enable(box, None if settings else "There are no classes yet.")
        counted = settings is not None and settings.count
        self.count.setText(self._objects.summary(self._controller.selected_class) if counted else "")
