"""Masks or shapes for a set of images, checked and understood as a whole before anything uses them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from rtm_core.annotations.mask_classes import AmbiguousZero, MaskClasses, counted, interpret, is_by_color
from rtm_core.annotations.mask_files import TRANSPARENT, MaskFile
from rtm_core.annotations.pairing import pair_masks
from rtm_core.annotations.settings import ImportSettings
from rtm_core.annotations.shape_files import SUFFIXES, Drawn, drawn_masks, find_shape_files, pair_shapes
from rtm_core.annotations.shapes import DrawnMask
from rtm_core.annotations.tables import ClassList
from rtm_core.arrays import Array
from rtm_core.errors import RtmError, some
from rtm_core.images.finding import printable
from rtm_core.images.planes import open_raster
from rtm_core.images.raster import Raster
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.limits import MAX_CLASSES
from rtm_core.progress import Progress, silent
from rtm_core.settings import changed

__all__ = ["AmbiguousZero", "MaskSet", "MaskSource", "open_masks"]

MaskSource = Path | str | Sequence[Path | str] | Mapping[str, Any]
"""A folder or a file; several files of shapes; or by image name, an array or a list of `Outline`."""
BLOCK = 4096
UNREAD_SHAPES = (".shp", ".gpkg", ".kml", ".xml", ".qpdata")
"""What a GIS, CVAT and QuPath save unless asked for a format that is read."""


@dataclass(frozen=True)
class MaskSet:
    """Masks by image name. Reading gives ids of `meanings.names`, and 0 where nothing is labelled."""

    files: Mapping[str, MaskFile | DrawnMask]
    meanings: MaskClasses
    paths: Sequence[Path]
    """The files that they come from."""
    left_out: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        """What the user should hear: the files left out, and how values were understood."""
        return [*self.left_out, *self.meanings.notes]

    def blocks(self, name: str, side: int) -> Iterator[tuple[int, Window]]:
        """The planes and windows in which an image may have labels."""
        return self.files[name].blocks(side, zeros=0 in self.meanings.ids)

    def read(self, name: str, plane: int = 0, window: Window | None = None) -> Array:
        """uint8 (h, w)."""
        file = self.files[name]
        values = file.read(plane, window or Window.whole(file.shape))
        if values.dtype == np.uint8:
            return self._ids(range(256))[values]
        present, places = np.unique(values, return_inverse=True)
        return self._ids(present.tolist())[places].reshape(values.shape)

    def _ids(self, values: Iterable[int]) -> Array:
        return np.array([self.meanings.ids.get(value, 0) for value in values], np.uint8)


def open_masks(
    given: MaskSource,
    names: Iterable[str],
    source: Callable[[str], ImageSource],
    classes: ClassList | Sequence[str] | Path | str | None = None,
    zero_is: str | None = None,
    *,
    progress: Progress = silent,
    **answers: Any,
) -> MaskSet:
    """Pair masks or shapes with the named images, and check them all, so that any fault shows before use.

    `classes` is a class list or its file. `zero_is` names the class of 0, which is all that lies outside
    shapes, or is "unlabelled". If it is None and masks hold a single other value, `AmbiguousZero` is
    raised. `answers` are fields of `ImportSettings`, for which `AmbiguousMasks` asks.
    """
    reader = _Reader(
        list(names),
        cache(source),
        ClassList.of(classes),
        zero_is,
        changed(ImportSettings(), answers),
        progress,
    )
    if isinstance(given, Mapping):
        return reader.in_memory(given)
    if isinstance(given, Path | str):
        return reader.folder(Path(given).expanduser())
    files = {file: name for path in given for file, name in find_shape_files(Path(path)).items()}
    if others := [str(path) for path in given if Path(path) not in files]:
        raise RtmError(f"No file of shapes: {some(others)}. Choose JSON, GeoJSON, ROI or zip files.")
    return reader.shape_files(files, [], "the files chosen")


@dataclass(frozen=True)
class _Reader:
    names: list[str]
    source: Callable[[str], ImageSource]
    classes: ClassList
    zero_is: str | None
    settings: ImportSettings
    progress: Progress

    def folder(self, folder: Path) -> MaskSet:
        """Masks go before shapes, which tools often keep beside the masks that they made of them."""
        shape_files = find_shape_files(folder)
        if folder in shape_files:
            return self.shape_files(shape_files, [], folder)
        if folder.is_file() and folder.suffix.lower() in UNREAD_SHAPES:
            raise RtmError(f"{folder} is in a format that is not read. Export its shapes as GeoJSON or COCO.")
        pairing = pair_masks(folder, self.names, lambda name: self.source(name).path)
        pairing.left_out.unread = [p for p in pairing.left_out.unread if p.suffix.lower() not in SUFFIXES]
        unpaired = [path.name for path in pairing.unpaired]
        if not pairing.masks:
            return self.shape_files(shape_files, unpaired, folder, pairing.left_out.notes)
        rasters = {name: open_raster(path, indices=True) for name, path in pairing.masks.items()}
        notes = [*_unpaired_note(unpaired), *pairing.left_out.notes]
        if shape_files:
            beside = _listed([path.name for path in shape_files])
            notes.append(
                f"Left out, as the folder has masks: {beside}. To import shapes, give their own path."
            )
        return MaskSet(*self._masks(rasters), list(pairing.masks.values()), notes)

    def shape_files(
        self, files: Mapping[Path, str], unpaired: list[str], where: object, notes: Sequence[str] = ()
    ) -> MaskSet:
        drawn, strangers = pair_shapes(files, self.names, self.source, self.progress)
        if not drawn:
            unpaired = strangers + unpaired
            found = f"No image pairs with {_listed(unpaired)}" if unpaired else "There are no masks or shapes"
            raise RtmError(" ".join([f"{found} in {where}.", "Name each file after its image.", *notes]))
        return MaskSet(*self._drawn(drawn), list(files), [*_unpaired_note(strangers), *notes])

    def in_memory(self, given: Mapping[str, Any]) -> MaskSet:
        if all(isinstance(each, Sequence) for each in given.values()):
            drawn = {
                name: (Path("the layer"), [outline.shape(self.source(name)) for outline in outlines])
                for name, outlines in given.items()
            }
            return MaskSet(*self._drawn(drawn), ())
        return MaskSet(*self._masks({name: _raster(name, array) for name, array in given.items()}), ())

    def _drawn(self, drawn: Drawn) -> tuple[dict[str, DrawnMask], MaskClasses]:
        return drawn_masks(drawn, self.source, counted(self.classes, self.settings.count_from), self.zero_is)

    def _masks(self, rasters: Mapping[str, Raster]) -> tuple[dict[str, MaskFile], MaskClasses]:
        files = {name: MaskFile(raster, self.source(name)) for name, raster in rasters.items()}
        counts = dict(zip(files.values(), _counts(list(files.values()), self.progress), strict=True))
        shown = {
            (v, file.shown(v)): file.path for file, own in counts.items() if len(file.palette) for v in own
        }
        by_color = bool(shown) and is_by_color(
            shown, self.classes, self.settings.count_from, self.settings.read_by
        )
        seen: dict[int, Path] = {}
        for file, own in counts.items():
            file.by_color = by_color
            seen = {file.shown(value) if by_color else value: file.path for value in own} | seen
        zeros, pixels = (
            sum(own.get(0, 0) for own in counts.values()),
            sum(sum(own.values()) for own in counts.values()),
        )
        voc = not by_color and all(file.has_voc_palette for file in files.values())
        return files, interpret(
            seen, zeros / max(pixels, 1), voc, self.classes, self.zero_is, self.settings.count_from
        )


def _raster(name: str, array: Any) -> Raster:
    """A numpy, dask or zarr array."""
    shape, dtype = tuple(array.shape), np.dtype(array.dtype)
    return Raster(
        Path(f"for {name}"),
        (shape,),
        "YX".rjust(len(shape), "Q"),
        dtype,
        lambda _, box: np.asarray(array[box]),
    )


def _counts(files: list[MaskFile], progress: Progress) -> Iterator[dict[int, int]]:
    """For each file, the pixels that have each value."""
    seen: set[int] = set()
    for done, file in enumerate(files):
        counts = Counter[int]()
        for plane, window in file.blocks(BLOCK):
            progress("Checking masks", done, len(files))
            values = file.read(plane, window)
            present, pixels = (
                part[: MAX_CLASSES + 4].tolist() for part in np.unique(values, return_counts=True)
            )
            counts.update(
                {value: n for value, n in zip(present, pixels, strict=True) if value != TRANSPARENT}
            )
            seen.update(counts)
            if len(seen) > MAX_CLASSES + 2:
                raise RtmError(
                    f"{file.path} brings the masks to over {MAX_CLASSES} values, the limit on classes. "
                    "Masks need one value or colour for each class, with no smoothed edges."
                )
        yield counts


def _unpaired_note(names: list[str]) -> list[str]:
    return [f"No image pairs with {_listed(names)}."] if names else []


def _listed(names: list[str]) -> str:
    return some([printable(name) for name in names], 8)
