"""The plugin's own layers, which the user may rename, move or delete at any time."""

import itertools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap
from napari.utils.colormaps.standardize_color import transform_color

from rtm_core.arrays import Array
from rtm_core.images import Window
from rtm_napari.layers.frames import Frame, LazyStack, Plane
from rtm_napari.napari_compat import screen_size

Kind = Literal["labels", "image"]
TRANSFORM = ("scale", "translate", "rotate", "shear", "affine", "units")


class Rank(IntEnum):
    """From the bottom of the layer list to the top."""

    PICTURE = 0
    TOPICS = 1
    CLASSES = 2
    OBJECTS = 3
    OVERLAY = 4
    STROKES = 5


class Shelf:
    """Keeps the plugin's layers in order, and the derived ones on top of their image."""

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.reference: Layer | None = None
        """The image layer whose transform the derived layers carry."""
        self.frame: Frame | None = None
        self.plane, self.shape = 0, (1, 1)
        """Of the image that is shown, which lags behind the controller's while the next one loads."""
        self._ranks: dict[Layer, Rank] = {}

    @property
    def camera(self) -> Any:
        return getattr(self.viewer, "scene", self.viewer).camera

    def seen(self) -> Window:
        """The pixels of the open image that are on screen."""
        assert self.reference is not None
        reach = np.divide(screen_size(self.viewer), 2 * self.camera.zoom)
        corners = []
        for signs in itertools.product((-1, 1), repeat=2):
            world = np.array(self.viewer.dims.point, float)
            world[list(self.viewer.dims.displayed[-2:])] = self.camera.center[-2:] + reach * signs
            corners.append(self.reference.world_to_data(world)[-2:])
        limit = np.array(self.shape)
        first = np.clip(np.min(corners, axis=0), 0, limit - 1).astype(int)
        last = np.clip(np.max(corners, axis=0) + 1, first + 1, limit).astype(int)
        return Window(*first.tolist(), *last.tolist())

    def planes_seen(self) -> list[int]:
        """The open plane, and the others that a side view or the 3-D view shows."""
        if self.frame is None or not self.frame.plane_shape:
            return [self.plane]
        shape, dims = self.frame.plane_shape, self.viewer.dims
        places = enumerate(np.unravel_index(self.plane, shape), dims.ndim - 2 - len(shape))
        key = tuple(slice(None) if axis in dims.displayed else index for axis, index in places)
        return np.arange(np.prod(shape)).reshape(shape)[key].ravel().tolist()

    def holds(self, layer: Layer | None) -> bool:
        return layer in self._ranks and layer in self.viewer.layers

    def derived(self) -> list[Layer]:
        return [layer for layer in self.viewer.layers if self._ranks.get(layer, Rank.PICTURE) > Rank.PICTURE]

    def add(self, layer: Layer, rank: Rank) -> None:
        """Insert a layer without taking the selection, and so the brush, from another."""
        layers = self.viewer.layers
        active = layers.selection.active
        above = (index for index, other in enumerate(layers) if self._ranks.get(other, -1) > rank)
        self._ranks = {other: its for other, its in self._ranks.items() if other in layers} | {layer: rank}
        if rank > Rank.PICTURE:
            self.place(layer)
        layers.insert(next(above, len(layers)), layer)
        if active is not None and rank != Rank.STROKES:
            layers.selection.active = active

    def remove(self, layer: Layer | None) -> None:
        if self.holds(layer):
            self.viewer.layers.remove(layer)
        self._ranks.pop(layer, None)

    def removing_several(self) -> AbstractContextManager[None]:
        """napari collects garbage once for a batch, and otherwise for each layer that goes."""
        return self.viewer.layers.batched_update() if self.derived() else nullcontext()

    def raise_above(self, layer: Layer) -> None:
        """Move the derived layers over one of the user's."""
        layers = self.viewer.layers
        if lower := [index for index in map(layers.index, self.derived()) if index < layers.index(layer)]:
            layers.move_multiple(lower, layers.index(layer) + 1)

    def place(self, layer: Layer) -> None:
        """Give a layer the image's transform, composed with the frame's offset and step."""
        image, frame = self.reference, self.frame
        if image is None or frame is None or image.ndim != layer.ndim:
            return
        leading = [0] * len(frame.plane_shape)
        wanted = {name: getattr(image, name) for name in TRANSFORM}
        if frame.step > 1 or frame.window.top or frame.window.left:
            centre = (frame.step - 1) / 2
            first = image.data_to_world([*leading, frame.window.top + centre, frame.window.left + centre])
            wanted["translate"] = image.affine.inverse(first)
            wanted["scale"] = np.multiply(image.scale, [1] * len(leading) + [frame.step] * 2)
        wanted["affine"] = image.affine.affine_matrix
        for name, value in wanted.items():
            present = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
            # Each assignment makes napari work out the extent of every layer again.
            if not np.array_equal(present, value):
                setattr(layer, name, value)


class Sheet:
    """One derived layer and the values behind it. A deleted layer returns when it has something to show."""

    def __init__(self, shelf: Shelf, name: str, rank: Rank, kind: Kind = "labels", **style: Any) -> None:
        self.shelf, self.name, self._rank, self._kind, self._style = shelf, name, rank, kind, style
        self._layer: Layer | None = None
        self.made: Callable[[Layer], object] = lambda _: None
        """Called with each new layer."""

    @property
    def layer(self) -> Layer | None:
        return self._layer if self.shelf.holds(self._layer) else None

    def show(self, frame: Frame, like: Array, plane: Plane, exact: Plane | None = None) -> Layer:
        """Show the arrays that `plane` returns, each with the shape and type of `like`. See `LazyStack`."""
        if not frame.plane_shape:
            return self._show(plane(0), like, 2)
        stack = LazyStack(frame.plane_shape, like, plane)
        layer = self._show(stack, like, len(frame.plane_shape) + 2)
        stack.exact = exact or plane  # Only now, since napari takes a whole plane just to learn its type.
        return layer

    def _show(self, data: Any, like: Array, ndim: int) -> Layer:
        layer = self.layer
        if layer is not None and layer.ndim == ndim:
            self.shelf.place(layer)
            layer.data = data
            return layer
        self.remove()
        if self._kind == "labels":
            layer = Labels(data, name=self.name, **self._style)
        else:
            style = {"contrast_limits": (0, 255 if like.dtype == np.uint8 else 1)} | self._style
            layer = Image(data, name=self.name, rgb=like.ndim == 3, **style)
        self._layer = layer
        self.shelf.add(layer, self._rank)
        self.made(layer)
        return layer

    def restyle(self, **style: Any) -> None:
        self._style |= style
        if (layer := self.layer) is not None:
            for name, value in style.items():
                setattr(layer, name, value)

    def remove(self) -> None:
        self.shelf.remove(self._layer)
        self._layer = None


def label_colors(colors: Mapping[int, str], other: str = "#00000000") -> CyclicLabelColormap:
    """A colormap for 8- or 16-bit ids. napari's direct colormap would compile a kernel on the main thread."""
    table = np.tile(transform_color(other), (max(255, *colors, 0) + 1, 1))
    if colors:
        table[list(colors)] = transform_color(list(colors.values()))
    table[0] = 0
    return CyclicLabelColormap(colors=table, controls=np.linspace(0, 1, len(table) + 1))
