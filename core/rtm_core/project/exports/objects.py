"""An image's objects, alike for its export and for the window."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from weakref import finalize

import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.window import Window
from rtm_core.images.writing import Reader, windows
from rtm_core.objects.settings import ClassSettings
from rtm_core.objects.volume import Volume, plane_groups
from rtm_core.parallel import map_in_order
from rtm_core.progress import Progress
from rtm_core.project.edits.approval import is_approved
from rtm_core.project.exports.prediction import Prediction, holder, with_labels
from rtm_core.project.exports.settings import ExportSettings
from rtm_core.project.pipeline.segmenter import Segmenter
from rtm_core.project.pipeline.tiles import Tile
from rtm_core.project.storage.sparse_mask import SparseMask

if TYPE_CHECKING:
    from rtm_core.objects.connected import Object
    from rtm_core.objects.finding import Objects


class ImageObjects:
    """All the objects that an export asks for, numbered from 1: those of counted classes, then the others.

    Making it cleans the counted classes in the prediction's mask.
    """

    def __init__(
        self,
        segmenter: Segmenter,
        name: str,
        prediction: Prediction,
        settings: ExportSettings,
        scratch: Path,
        progress: Progress,
    ) -> None:
        self._scratch, self._progress, self._least = scratch, progress, settings.min_object_size
        self._found: list[Objects] = []
        self._count = 0
        self._counted: dict[int, Objects] = {}
        """By plane."""
        self._parts: list[tuple[Objects, list[int]]] = []
        """The objects of the classes that are not counted, with those classes."""
        legend = segmenter.state.legend
        counted, backgrounds = ({}, []) if settings.topics else (legend.counted, legend.backgrounds)
        plain = ClassSettings(smallest=settings.min_object_size)
        others = {id: plain for id in prediction.items if id not in counted and id not in backgrounds}
        listed = settings.objects or settings.geojson
        self._volumes = _volumes(segmenter, name, prediction.classes) if counted or listed else []
        for volume in self._volumes if counted else ():
            objects = self._find(volume, counted, segmenter, name)
            for plane in volume.planes:
                for window in windows(volume.window.shape):
                    progress("Cleaning the mask", plane, volume.source.planes)
                    prediction.replace(plane, window, objects.cleaned(plane, window, counted))
            self._counted |= dict.fromkeys(volume.planes, self._keep(objects))
        for volume in self._volumes if listed and (others or not counted) else ():
            strokes = replace(volume, painted=_nothing if settings.topics else _strokes(segmenter, name))
            self._parts.append((self._keep(self._find(strokes, others, segmenter, name)), list(others)))

    def ids(self, plane: int, window: Window) -> Array:
        """Of the counted objects."""
        return self._counted[plane].ids(plane, window)

    def table(self) -> Array:
        return np.concatenate([objects.table for objects in self._found])

    def outlines(self) -> Iterator[tuple[int, int, "Object"]]:
        """The id of each object, a plane that cuts it, and its class, box and polygons there.

        The specks that stay in the mask follow with the id 0, so that the outlines describe all of it.
        """
        for objects in self._found:
            for plane in objects.volume.planes if len(objects) else ():
                yield from ((id, plane, item) for id, item in objects.outlines(plane))
        for objects, classes in () if self._least else self._parts:
            for plane in objects.volume.planes:
                yield from ((0, plane, item) for item in _specks(objects, classes, plane))

    def _find(
        self, volume: Volume, wanted: Mapping[int, ClassSettings], segmenter: Segmenter, name: str
    ) -> "Objects":
        from rtm_core.objects.finding import find

        path = self._scratch / f"objects {len(self._found)}"
        store = holder(volume.shape, np.uint32, path, alike=len(self._volumes))
        return find(volume, wanted, store, segmenter.state.corrections.get(name, ()), self._progress)

    def _keep(self, objects: "Objects") -> "Objects":
        self._found.append(kept := replace(objects.without_smaller(self._least), first=self._count + 1))
        self._count += len(kept)
        return kept


def objects_at(
    segmenter: Segmenter, name: str, plane: int, window: Window | None, progress: Progress
) -> "Objects":
    """The counted objects within a window of the volume that holds a plane."""
    from rtm_core.objects.finding import find

    state, window = segmenter.state, segmenter.files.window(name, plane, window)

    def classes(plane: int, part: Window) -> Array:
        return mask[(volume.planes.index(plane), *part.relative_to(window).slices)]

    def predict(place: tuple[int, Window]) -> Array:
        return with_labels(segmenter, segmenter.topic_map(name, *place), name, *place)

    volume = replace(next(v for v in _volumes(segmenter, name, classes) if plane in v.planes), window=window)
    scratch = TemporaryDirectory(prefix="rtm-objects-", ignore_cleanup_errors=True)
    finalize(volume, scratch.cleanup)
    mask = holder(volume.shape, np.uint8, Path(scratch.name, "mask"))
    tiles = [tile for own in volume.planes for tile in segmenter.files.tiles(name, own, window)]
    places = [(tile.plane, part) for tile in tiles if (part := tile.core.intersection(window))]
    for piece, (own, part) in zip(map_in_order(predict, places, progress, "Segmenting"), places, strict=True):
        mask[(volume.planes.index(own), *part.relative_to(window).slices)] = piece
    store = holder(volume.shape, np.uint32, Path(scratch.name, "objects"))
    return find(volume, state.legend.counted, store, state.corrections.get(name, ()), progress)


def cleaned(segmenter: Segmenter, name: str, predicted: SparseMask, progress: Progress) -> SparseMask:
    """A prediction as it is counted, to be approved. As labels, its specks would all be objects."""
    counted, objects = segmenter.state.legend.counted, None
    for plane in sorted({predicted.place(key)[0] for key in predicted.patches}) if counted else ():
        if objects is None or plane not in objects.volume.planes:
            objects = objects_at(segmenter, name, plane, None, progress)
        for window in windows(predicted.shape):
            predicted = predicted.written(plane, window, objects.cleaned(plane, window, counted))
    return predicted


def _volumes(segmenter: Segmenter, name: str, classes: Reader) -> list[Volume]:
    files = segmenter.documents.files
    source = files.source(name)

    def pixels(plane: int, window: Window) -> Array:
        return files.full_pixels(Tile(name, plane, window, window), window)

    def painted(plane: int, window: Window) -> Array:
        """An approved mask stands as it is, its 0s too."""
        return np.maximum(
            segmenter.files.labels(name, plane, window), is_approved(segmenter.files, name, plane)
        )

    return [
        Volume(
            source=source,
            time=time,
            planes=tuple(planes),
            window=Window.whole(source.shape),
            classes=classes,
            painted=painted,
            pixels=pixels,
        )
        for time, planes in enumerate(plane_groups(source.plane_shape, source.plane_axes).tolist())
    ]


def _specks(objects: "Objects", classes: list[int], plane: int) -> Iterator["Object"]:
    from rtm_core.objects.connected import find_objects

    def read(window: Window) -> Array:
        mask = objects.volume.classes(plane, window)
        return mask * (np.isin(mask, classes) & (objects.ids(plane, window) == 0))

    return find_objects(read, objects.volume.window.shape, outlined=True)


def _strokes(segmenter: Segmenter, name: str) -> Reader:
    """The labels, but not those of an approved plane, which hold the prediction's specks too."""
    files = segmenter.files
    return lambda plane, window: (
        _nothing(plane, window) if is_approved(files, name, plane) else files.labels(name, plane, window)
    )


def _nothing(plane: int, window: Window) -> Array:
    return np.zeros(window.shape, np.uint8)
