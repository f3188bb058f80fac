"""The folded part of step 1: the scale, the region borders, and the settings of regions and features."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_core.settings import FeatureSettings
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.canvas import Canvas
from rtm_napari.layers.shelf import label_colors
from rtm_napari.panels.steps.scale import ScalePanel
from rtm_napari.widgets.controls import explain
from rtm_napari.widgets.forms import SettingsForm

if TYPE_CHECKING:
    from rtm_core.project import Snapshot

LAYER = "Region borders"


class RegionsPanel(QWidget):
    """The borders show by themselves until there are topics, and again when the regions change."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._has_topics: bool | None = None
        self.borders = QCheckBox("Show region borders")
        explain(self.borders, "Images are cut into small regions, and a topic is a group of similar regions.")
        self.borders.toggled.connect(self._show_borders)
        self.form = SettingsForm(
            FeatureSettings, [name for name in FeatureSettings.model_fields if name != "scale"]
        )
        self.scale = ScalePanel(controller)
        self.form.changed.connect(self._apply)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(22, 0, 0, 0)
        layout.addWidget(self.scale)
        layout.addWidget(self.borders)
        layout.addWidget(self.form)
        controller.project_changed.connect(self._refresh)
        controller.model_changed.connect(self._refresh)
        Canvas.of(controller).overlays.visibility_changed.connect(self._follow_layer)

    def _refresh(self) -> None:
        if project := self._controller.project:
            self.form.show_values(project.feature_settings)
            if (current := project.state.model_is_current()) != self._has_topics:
                self._has_topics = current
                self.borders.setChecked(not current)

    def _follow_layer(self, name: str, visible: bool) -> None:
        if name == LAYER:
            self.borders.setChecked(visible)

    def _apply(self) -> None:
        self._controller.edit(lambda project: project.configure(**self.form.values()))
        self._refresh()

    def _show_borders(self, shown: bool) -> None:
        if shown:
            Canvas.of(self._controller).overlays.show(
                LAYER, borders, fine=True, opacity=0.5, colormap=label_colors({1: "#00c8ff"})
            )
        else:
            Canvas.of(self._controller).overlays.conceal(LAYER)


def borders(snapshot: Snapshot, image: str, plane: int, window: Window) -> Array:
    """1 where a region ends. Region ids themselves can pass the 16 bits that a layer may have."""
    regions = snapshot.regions(image, plane, window)
    edges = np.zeros(regions.shape, np.uint8)
    edges[1:] = regions[1:] != regions[:-1]
    edges[:, 1:] |= regions[:, 1:] != regions[:, :-1]
    return edges
