"""The layers that show the open image: the user's own if it came from them, otherwise ours."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from napari.layers import Image, Layer

from rtm_napari.layers.shelf import Rank, Shelf

if TYPE_CHECKING:
    from rtm_core.project import Snapshot

_CHANNEL_COLORS = ("green", "magenta", "cyan", "yellow", "red", "blue")


@dataclass(frozen=True, eq=False)
class Pixels:
    """An image made ready for napari, in a worker."""

    name: str
    shape: tuple[int, int]
    plane_shape: tuple[int, ...]
    parts: dict[str, list[Any]]
    """The levels of each layer, finest first, by channel name; a picture has one layer named ""."""
    placement: dict[str, tuple[float, ...]]
    working_scale: float

    @classmethod
    def load(cls, snapshot: Snapshot, name: str) -> Self:
        source = snapshot.source(name)
        levels = list(source.display())
        # napari's first look at the coarsest level may read the whole file, which is then remembered.
        levels[-1][(0,) * len(source.plane_shape)]
        parts = {"": levels}
        if not source.is_picture and levels[0].ndim > len(source.plane_shape) + 2:
            parts = {
                channel: [_lazy(level)[..., index] for level in levels]
                for index, channel in enumerate(source.channels)
            }
        placement = dict(snapshot.placement(name))
        return cls(name, source.shape, source.plane_shape, parts, placement, snapshot.working_scale(name))

    @property
    def ndim(self) -> int:
        return len(self.plane_shape) + 2

    @property
    def form(self) -> object:
        """Equal for two images if the same layers can show both."""
        levels = next(iter(self.parts.values()))
        return list(self.parts), self.ndim, levels[0].shape[self.ndim :], levels[0].dtype, len(levels) > 1


class Picture:
    def __init__(self, shelf: Shelf, edited: Callable[[str], object]) -> None:
        """`edited` gets the name of an image whose borrowed layer was given other pixels."""
        self._shelf, self._edited = shelf, edited
        self._own: list[Image] = []
        self._form: object = None
        self.borrowed: dict[str, list[Image]] = {}
        """By image name, the user's layers that it was made from."""

    def borrow(self, name: str, layers: list[Image]) -> None:
        """Show an image by the layers that it was made from, for as long as they hold its pixels."""
        self.borrowed[name] = layers
        for layer in layers:
            layer.events.data.connect(self._on_data)

    def borrows(self, layer: Layer) -> bool:
        return any(layer in own for own in self.borrowed.values())

    def _on_data(self, event: Any) -> None:
        for name in [name for name, own in self.borrowed.items() if event.source in own]:
            del self.borrowed[name]
            self._edited(name)

    def show(self, pixels: Pixels) -> Image:
        """Show an image, and return the layer that sets its place in the world."""
        layers = self._shelf.viewer.layers
        theirs = self.borrowed.get(pixels.name, [])
        wanted = (*pixels.plane_shape, *pixels.shape)
        usable = theirs and all(
            layer in layers and tuple(layer.level_shapes[0]) == wanted for layer in theirs
        )
        for name, own in self.borrowed.items():
            for layer in own:
                layer.visible = bool(usable) and name == pixels.name
        if usable:
            self.remove()
            self._shelf.raise_above(max(theirs, key=layers.index))
            return theirs[0]
        if pixels.form == self._form and all(map(self._shelf.holds, self._own)):
            self._reuse(pixels)
        else:
            self._create(pixels)
        return self._own[0]

    def remove(self) -> None:
        own, self._own, self._form = self._own, [], None
        for layer in own:
            self._shelf.remove(layer)

    def give_back(self) -> None:
        """Stop hiding the user's layers."""
        for own in self.borrowed.values():
            for layer in own:
                layer.visible = True
        self.borrowed = {}

    def _reuse(self, pixels: Pixels) -> None:
        """Swapping the data is several times quicker than new layers, and keeps the user's contrast."""
        for layer, (channel, levels) in zip(self._own, pixels.parts.items(), strict=True):
            layer.data = levels if layer.multiscale else levels[0]
            layer.name = channel or pixels.name
            for name, value in _placement(pixels).items():
                if not np.array_equal(getattr(layer, name), value):
                    setattr(layer, name, value)

    def _create(self, pixels: Pixels) -> None:
        self.remove()
        for index, (channel, levels) in enumerate(pixels.parts.items()):
            style: dict[str, Any] = _placement(pixels)
            if len(pixels.parts) > 1:
                color = _CHANNEL_COLORS[index % len(_CHANNEL_COLORS)]
                style |= {"colormap": color, "blending": "additive", "visible": index < len(_CHANNEL_COLORS)}
            layer = Image(
                levels if len(levels) > 1 else levels[0],
                name=channel or pixels.name,
                multiscale=len(levels) > 1,
                contrast_limits=(0, 255 if levels[0].dtype == np.uint8 else 1),
                rgb=levels[0].ndim > pixels.ndim,
                **style,
            )
            self._own.append(layer)
            self._shelf.add(layer, Rank.PICTURE)
        self._form = pixels.form


def _placement(pixels: Pixels) -> dict[str, Any]:
    """The stored one may have further axes, of length one."""
    given, ndim = pixels.placement, pixels.ndim
    return {
        key: (*[usual] * ndim, *given.get(key, ()))[-ndim:] for key, usual in (("scale", 1), ("translate", 0))
    }


def _lazy(level: Any) -> Any:
    """An array from which a channel can be picked without reading it."""
    if isinstance(level, np.ndarray):
        return level
    import dask.array

    return level if isinstance(level, dask.array.Array) else dask.array.from_array(level, name=False)
