"""Image layers that the user opened in napari, on their way into a project."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from napari.layers import Image
from qtpy.QtWidgets import QWidget

from rtm_core import RtmError
from rtm_core.images.axes import AmbiguousAxes, resolve_axes
from rtm_core.progress import Progress
from rtm_napari.samples import SAMPLE_FOLDER_KEY
from rtm_napari.window import dialogs
from rtm_napari.window.text import plural

if TYPE_CHECKING:
    from rtm_core.project.project import Project
    from rtm_napari.window.controller import Controller

CHANNELS, SEPARATE = "Channels of one image", "Separate images"
_AXIS_WORDS = {"C": "channels", "S": "channels", "Z": "planes", "T": "time points", "Q": "planes"}


def candidates(controller: Controller) -> list[Image]:
    """The image layers that are neither the plugin's nor in the project already."""
    canvas = controller.canvas
    images = controller.project.images if controller.project else ()
    taken = {layer for name, group in canvas.picture.borrowed.items() if name in images for layer in group}
    return [
        layer
        for layer in controller.viewer.layers
        if isinstance(layer, Image)
        and not (canvas.shelf.holds(layer) or layer in taken or SAMPLE_FOLDER_KEY in layer.metadata)
    ]


def ask_groups(parent: QWidget, layers: list[Image]) -> list[list[Image]] | None:
    """The layers of each image. Grey layers that lie exactly on one another may be its channels."""
    by_place = defaultdict(list)
    for layer in layers:
        place = tuple(layer.level_shapes[0]), layer.extent.world.tobytes(), layer.rgb and id(layer)
        by_place[place].append(layer)
    groups = []
    for alike in by_place.values():
        by_file = defaultdict(list)
        for layer in alike:
            by_file[layer.source.path].append(layer)
        if None not in by_file and (len(by_file) < len(alike) or len(alike) == 1):
            groups += by_file.values()
            continue
        answer: str | None = CHANNELS
        if len(alike) > 1:
            names = ", ".join(layer.name for layer in alike[:4]) + ", …" * (len(alike) > 4)
            likely = any(layer.blending == "additive" for layer in alike)
            question = f"{plural(len(alike), 'layer')} have the same size ({names}). What are they?"
            answer = dialogs.choice(parent, question, [CHANNELS, SEPARATE][:: 1 if likely else -1])
        if answer is None:
            return None
        groups += [alike] if answer == CHANNELS else [[layer] for layer in alike]
    return groups


def ask_axes(parent: QWidget, error: AmbiguousAxes) -> str | None:
    def described(axes: str) -> str:
        sizes = zip(error.shape, axes, strict=True)
        return ", ".join(f"{size} {_AXIS_WORDS[axis]}" for size, axis in sizes if axis in _AXIS_WORDS)

    answers = {f"{described(axes)} ({axes})": axes for axes in error.candidates}
    question = f"{error.path.name} has the shape {' × '.join(map(str, error.shape))}. What does it hold?"
    answer = dialogs.choice(parent, question, list(answers))
    return answers[answer] if answer else None


@dataclass(frozen=True, eq=False)
class Frozen:
    """What a worker needs of the layers of one image."""

    names: list[str]
    arrays: list[Any]
    rgb: bool
    file: Path | None
    scale: tuple[float, ...]
    translate: tuple[float, ...]
    unit: str

    @classmethod
    def of(cls, layers: list[Image]) -> Self:
        first, paths = layers[0], {layer.source.path for layer in layers}
        return cls(
            [layer.name for layer in layers],
            [layer.data[0] if layer.multiscale else layer.data for layer in layers],
            first.rgb,
            Path(first.source.path) if len(paths) == 1 and first.source.path else None,
            tuple(first.scale),
            tuple(first.translate),
            str(first.units[-1]),
        )

    def axes(self, chosen: str | None) -> str:
        """Those of one layer. Raises `AmbiguousAxes` unless `chosen` settles them."""
        shape = tuple(self.arrays[0].shape)
        own = "YXS" if self.rgb else "YXC" if len(self.arrays) > 1 else ""
        sized = shape if self.rgb or not own else (*shape, len(self.arrays))
        axes = resolve_axes(Path(self.names[0]), sized, own.rjust(len(sized), "Q"), chosen)
        return axes[: len(shape)].replace("-", "Q")

    def add_to(self, project: Project, progress: Progress, chosen: str | None) -> str:
        """Link to the file if it holds just what the layers show, or else copy them. Returns the name."""
        return self._link(project, progress, chosen) or self._copy(project, progress, self.axes(chosen))

    def _copy(self, project: Project, progress: Progress, axes: str) -> str:
        data, name, channels = self.arrays[0], self.names[0], []
        if len(self.arrays) > 1:
            import dask.array

            data = dask.array.stack([dask.array.asarray(array) for array in self.arrays])
            axes, name, channels = f"C{axes}", self.file.stem if self.file else "image", self.names
        kept = [index for index, axis in enumerate(axes[len(self.arrays) > 1 :]) if axis not in "CS"]
        scale, translate = ([values[index] for index in kept] for values in (self.scale, self.translate))
        physical = self.unit != "pixel"
        sized = {"pixel_size": scale[-2:], "unit": self.unit if physical else None}
        return project.add_array(
            name,
            data,
            axes,
            scale=scale,
            translate=translate,
            channels=channels,
            progress=progress,
            **sized if physical or scale[-2:] != [1, 1] else {},
        )

    def _link(self, project: Project, progress: Progress, chosen: str | None) -> str | None:
        from rtm_core.images.source import ReadOptions, UnreadableImage, open_image

        if self.file is None or not self.file.exists():
            return None
        try:
            source = open_image(self.file, ReadOptions(axes=chosen))
        except UnreadableImage:
            return None
        shape = self.arrays[0].shape
        shown = math.prod(shape[:-1] if self.rgb else shape) * len(self.arrays)
        held = source.planes * math.prod(source.shape) * (1 if self.rgb else len(source.channels))
        if shown != held:
            return None
        added = project.add_images([self.file], chosen, progress)
        if added.skipped:
            raise RtmError(next(iter(added.skipped.values())))
        return next(name for name in project.images if project.path(name).resolve() == self.file.resolve())
