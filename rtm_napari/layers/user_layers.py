"""Image layers that the user opened in napari, on their way into a project."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from napari.layers import Image
from qtpy.QtWidgets import QWidget

from rtm_core import RtmError
from rtm_core.images import AmbiguousAxes, resolve_axes
from rtm_core.progress import Progress
from rtm_napari.controller.controller import Controller
from rtm_napari.controller.opener import Answers, Opener
from rtm_napari.layers.canvas import Canvas
from rtm_napari.layers.same_pixels import same_pixels
from rtm_napari.samples import SAMPLE_FOLDER_KEY
from rtm_napari.widgets import dialogs
from rtm_napari.widgets.text import plural

if TYPE_CHECKING:
    from rtm_core import Project
    from rtm_core.images import PixelSize

CHANNELS, SEPARATE = "Channels of one image", "Separate images"


def candidates(controller: Controller) -> list[Image]:
    """The image layers that are neither the plugin's nor in the project already."""
    canvas = Canvas.of(controller)
    images = controller.project.images if controller.project else ()
    taken = {layer for name, own in canvas.picture.borrowed.items() if name in images for layer in own}
    return [
        layer
        for layer in controller.viewer.layers
        if isinstance(layer, Image)
        and not (canvas.shelf.holds(layer) or layer in taken or SAMPLE_FOLDER_KEY in layer.metadata)
    ]


def ask_images(parent: QWidget, layers: list[Image]) -> list[list[Image]] | None:
    """The layers of each image. Grey layers that lie exactly on one another may be its channels."""
    by_place = defaultdict(list)
    for layer in layers:
        place = tuple(layer.level_shapes[0]), layer.extent.world.tobytes(), layer.rgb and id(layer)
        by_place[place].append(layer)
    chosen: list[list[Image]] = []
    for alike in by_place.values():
        by_file = defaultdict(list)
        for layer in alike:
            by_file[layer.source.path].append(layer)
        if None not in by_file and (len(by_file) < len(alike) or len(alike) == 1):
            chosen += by_file.values()
            continue
        answer: str | None = CHANNELS
        if len(alike) > 1:
            names = ", ".join(layer.name for layer in alike[:4]) + ", …" * (len(alike) > 4)
            likely = any(layer.blending == "additive" for layer in alike)
            question = f"{plural(len(alike), 'layer')} have the same size ({names}). What are they?"
            answer = dialogs.choice(parent, question, [CHANNELS, SEPARATE][:: 1 if likely else -1])
        if answer is None:
            return None
        chosen += [alike] if answer == CHANNELS else [[layer] for layer in alike]
    return chosen


@dataclass(frozen=True, eq=False)
class Frozen:
    """What a worker needs of the layers of one image."""

    names: list[str]
    arrays: list[Any]
    rgb: bool
    file: Path | None
    scale: tuple[float, ...]
    translate: tuple[float, ...]
    units: tuple[str, ...]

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
            tuple(map(str, first.units)),
        )

    def plan(self, answers: Sequence[str], progress: Progress) -> Callable[[Project, Progress], str]:
        """How to add the image and get its name: by a link if its file is what is shown, else by a copy.

        Raises `AmbiguousAxes` unless one of the axes in `answers` fits.
        """
        for chosen in answers:
            with suppress(AmbiguousAxes):
                return self._plan(chosen, progress)
        return self._plan(None, progress)

    def _plan(self, chosen: str | None, progress: Progress) -> Callable[[Project, Progress], str]:
        if self.file and same_pixels(self.arrays, self.file, chosen, progress):
            return partial(self._link, self.file, chosen)
        return partial(self._copy, self._axes(chosen))

    def _axes(self, chosen: str | None) -> str:
        """Those of one layer."""
        shape = tuple(self.arrays[0].shape)
        own = "YXS" if self.rgb else "YXC" if len(self.arrays) > 1 else ""
        sized = shape if self.rgb or not own else (*shape, len(self.arrays))
        axes = resolve_axes(Path(self.names[0]), sized, own.rjust(len(sized), "Q"), chosen)
        return axes[: len(shape)].replace("-", "Q")

    def _copy(self, axes: str, project: Project, progress: Progress) -> str:
        kept = [index for index, axis in enumerate(axes) if axis not in "CS"]
        scale, translate = ([values[index] for index in kept] for values in (self.scale, self.translate))
        options: dict[str, Any] = {"scale": scale, "translate": translate, "progress": progress}
        options["size"] = self._size("".join(axes[index] for index in kept), kept)
        if len(self.arrays) == 1:
            return project.add_array(self.names[0], self.arrays[0], axes, **options)
        import dask.array

        data = dask.array.stack([dask.array.asarray(array) for array in self.arrays])
        name = self.file.stem if self.file else "image"
        return project.add_array(name, data, f"C{axes}", channels=self.names, **options)

    def _link(self, file: Path, axes: str | None, project: Project, progress: Progress) -> str:
        from rtm_core.images import ReadOptions, open_image

        source = open_image(file, ReadOptions(axes=axes))
        # The layer may have the channels as an axis of its own, and need not have those of length one.
        forms = (source.stored.axes, source.stored.axes.replace("-", ""))
        own = next(
            (form for form in forms if len(form) == len(self.scale) + self.rgb), f"{source.plane_axes}YX"
        )
        size = self._size(own[: len(self.scale)], range(len(self.scale)))
        added = project.add_images([file], axes, progress, join="", pixel_size=size)
        if added.skipped:
            raise RtmError(next(iter(added.skipped.values())))
        first = source.path.resolve()
        return next(name for name in (*added.added, *project.images) if project.path(name).resolve() == first)

    def _size(self, axes: str, places: Sequence[int]) -> PixelSize | None:
        """The scale, if it has a unit of length. `axes` name the last of these `places` in it."""
        from rtm_core.images import PixelSize

        named = dict(zip(axes[::-1], places[::-1], strict=False))
        height, width, depth = (
            (abs(self.scale[named[axis]]), self.units[named[axis]]) if axis in named else (None, None)
            for axis in "YXZ"
        )
        return PixelSize.of(height, width, depth)


def use_layers(controller: Controller, opener: Opener, parent: QWidget) -> None:
    """Add the image layers that the user opened in napari."""
    chosen = ask_images(parent, candidates(controller))
    if not chosen:
        return
    arrays = [Frozen.of(own) for own in chosen]

    def fill(project: Project, progress: Progress, axes: Answers) -> list[str]:
        # Any question about axes comes before the first copy.
        plans = [array.plan(axes, progress) for array in arrays]
        return [add(project, progress) for add in plans]

    def done(names: list[str]) -> None:
        for name, layers in zip(names, chosen, strict=True):
            Canvas.of(controller).picture.borrow(name, layers)
        controller.go_to(names[0])
        Canvas.of(controller).reload()

    opener.gather(fill, done)
