"""The ways to label: napari's brush and eraser, and clicks that label a blob or a region."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QPushButton, QWidget

from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.panels import guide
from rtm_napari.panels.keys import key_hint
from rtm_napari.widgets.controls import button, enable, row

_CLICK_PIXELS = 4


class Tools(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._strokes = controller, Canvas.of(controller).strokes
        self.brush = self._tool(
            "Brush", "Paint the chosen class. [ and ] change the size; hold Space to pan.", "paint"
        )
        self.eraser = self._tool("Eraser", "Rub out your own labels.", "erase")
        self.blob = self._tool(
            "Blob", "Click a predicted blob to give it the chosen class. It holds without a retrain.", "fill"
        )
        self.region = self._tool(
            "Region", f"Label a whole region with one click. {key_hint('label a region')}", ""
        )
        self.setLayout(row(self.brush, self.eraser, self.blob, self.region))
        self._strokes.tool_changed.connect(self._refresh)
        controller.legend_changed.connect(self._refresh)
        controller.viewer.layers.selection.events.active.connect(self._refresh)
        controller.viewer.mouse_drag_callbacks.append(self._on_press)
        self._refresh()

    def start_painting(self) -> None:
        """Take up the brush, unless another tool that paints is in hand."""
        if not self.region.isChecked() and self._mode() not in ("paint", "fill", "polygon"):
            self._strokes.use("paint")

    def _tool(self, text: str, purpose: str, mode: str) -> QPushButton:
        tool = button(text, purpose)
        tool.setObjectName("rtm_tool")
        tool.setCheckable(True)
        # With the focus, Space would press it rather than pan.
        tool.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        tool.clicked.connect(lambda: self._use(mode, tool.isChecked()))
        return tool

    def _use(self, mode: str, checked: bool) -> None:
        self._controller.select_topic(None)
        self._strokes.use(mode if mode and checked else "pan_zoom")
        self.region.setChecked(checked and not mode)
        self._refresh()

    def _mode(self) -> str:
        layer = self._strokes.layer
        return (
            str(layer.mode)
            if layer is not None and self._controller.viewer.layers.selection.active is layer
            else ""
        )

    def _refresh(self) -> None:
        project, mode = self._controller.project, self._mode()
        self.brush.setChecked(mode == "paint")
        self.eraser.setChecked(mode == "erase")
        self.blob.setChecked(mode == "fill")
        if mode not in ("pan_zoom", ""):
            self.region.setChecked(False)
        no_class = None if project and project.classes else "Name a topic, or press New class, first."
        for tool in (self.brush, self.eraser, self.region):
            enable(tool, guide.why_no_images(project) or no_class)
        enable(self.blob, guide.why_no_model(project) or no_class)

    def _on_press(self, viewer: object, event: Any) -> Iterator[None]:
        """A drag still pans the view."""
        if not self.region.isChecked() or event.button != 1:
            return
        controller, start = self._controller, np.array(event.pos)
        name, plane, class_id = controller.image, controller.plane, controller.selected_class
        at = Canvas.of(controller).data_position(event.position)
        yield
        while event.type == "mouse_move":
            yield
        if name is not None and at and class_id and np.abs(event.pos - start).max() <= _CLICK_PIXELS:
            controller.change(
                "Labelling", lambda project, _: project.label_regions([(name, plane, *at)], class_id)
            )
