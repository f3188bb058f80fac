"""napari's fill bucket, made to fill the predicted blob under it, which is outlined before the click."""

from __future__ import annotations

from typing import Any

import numpy as np
from napari.layers import Labels

from rtm_core.arrays import Array
from rtm_napari.controller.controller import Controller
from rtm_napari.layers.maps import Maps
from rtm_napari.layers.overlays import Drawing
from rtm_napari.layers.shelf import Rank, Sheet, Shelf, label_colors
from rtm_napari.layers.strokes import Strokes

NAME = "Blob under the cursor"
_COLORS = {1: "#ffffff50", 2: "#ffffffff"}
"""Of the blob and of its rim."""


class Blobs:
    def __init__(self, controller: Controller, shelf: Shelf, strokes: Strokes, maps: Maps) -> None:
        self._controller, self._shelf, self._strokes, self._maps = controller, shelf, strokes, maps
        sheet = Sheet(shelf, NAME, Rank.OVERLAY, opacity=1.0, colormap=label_colors(_COLORS))
        self.preview = Drawing(sheet, controller, lambda *_: None)
        self._previewed: Array | None = None
        strokes.layer_made.connect(self._take_over)
        for signal in (
            strokes.tool_changed,
            strokes.painted,
            controller.model_changed,
            controller.image_changed,
        ):
            signal.connect(self._drop_preview)

    def clear(self) -> None:
        self._previewed = None
        self.preview.remove()

    def _take_over(self, layer: Labels) -> None:
        """Left alone, the bucket would fill all that is unlabelled: the whole image."""
        own_fill = layer.fill

        def fill(coord: Any, new_label: int, refresh: bool = True) -> None:
            if self._maps.topics.values is None:
                own_fill(coord, new_label, refresh)  # With no prediction, it fills what the user outlined.
            elif (blob := self._blob(self._cell(coord))) is not None:
                self._strokes.shown_labels()[blob] = new_label
                layer.refresh(extent=False)
                self._strokes.finish()

        layer.fill = fill
        layer.mouse_move_callbacks.append(self._on_move)

    def _on_move(self, layer: Labels, event: Any) -> None:
        frame, cell = self._shelf.frame, self._cell(layer.world_to_data(event.position))
        if frame is None or str(layer.mode) != "fill" or cell is None:
            self._drop_preview()
        elif not (
            self._previewed is not None and self._previewed.shape == frame.shape and self._previewed[cell]
        ):
            self._previewed = self._blob(cell)
            if self._previewed is not None:
                self.preview.move(frame, self._shelf.plane)
                self.preview.write((slice(None), slice(None)), _with_rim(self._previewed))

    def _drop_preview(self) -> None:
        if self._previewed is not None and self.preview.values is not None:
            self.preview.write((slice(None), slice(None)), np.zeros_like(self.preview.values))
        self._previewed = None

    def _cell(self, coordinates: Any) -> tuple[int, int] | None:
        frame, (row, column) = self._shelf.frame, np.floor(np.add(coordinates[-2:], 0.5)).astype(int).tolist()
        return (row, column) if frame and 0 <= row < frame.shape[0] and 0 <= column < frame.shape[1] else None

    def _blob(self, cell: tuple[int, int] | None) -> Array | None:
        from rtm_core.project import blob_at

        topics = self._maps.topics.values
        if topics is None or cell is None or self._controller.viewer.dims.ndisplay != 2:
            return None
        return blob_at(topics, self._maps.lookup, self._strokes.shown_labels(), cell)


def _with_rim(blob: Array) -> Array:
    import cv2

    inside = blob.astype(np.uint8)
    width = 1 + max(blob.shape) // 600
    return 2 * inside - cv2.erode(inside, np.ones((2 * width + 1,) * 2, np.uint8))
