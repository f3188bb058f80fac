"""A folder of masks, checked and understood as a whole before anything uses it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from rtm_core.annotations.mask_classes import AmbiguousZero, MaskClasses, interpret
from rtm_core.annotations.mask_files import TRANSPARENT, MaskFile
from rtm_core.annotations.pairing import Pairing, pair_masks
from rtm_core.annotations.tables import ClassList, read_class_list
from rtm_core.arrays import Array
from rtm_core.errors import RtmError, some
from rtm_core.images.finding import printable
from rtm_core.images.source import ImageSource
from rtm_core.images.window import Window
from rtm_core.limits import MAX_CLASSES
from rtm_core.progress import Progress, silent

__all__ = ["AmbiguousZero", "MaskSet", "open_masks"]


@dataclass(frozen=True)
class MaskSet:
    """Masks by image name. Reading gives ids of `meanings.names`, and 0 where nothing is labelled."""

    files: dict[str, MaskFile]
    meanings: MaskClasses
    pairing: Pairing

    @property
    def notes(self) -> list[str]:
        """What the user should hear: the files left out, and how values were understood."""
        unpaired = self.pairing.unpaired
        notes = [f"No image pairs with {_listed(unpaired)}."] if unpaired else []
        return notes + self.pairing.left_out.notes + self.meanings.notes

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
    folder: Path | str,
    names: Iterable[str],
    source: Callable[[str], ImageSource],
    classes: ClassList | Sequence[str] | Path | str | None = None,
    zero_is: str | None = None,
    *,
    progress: Progress = silent,
) -> MaskSet:
    """Pair masks with the named images, and read each once, so that any fault shows before any is used.

    `classes` is a class list or its file. `zero_is` names the class of 0, or is "unlabelled". If it is
    None and the masks hold a single other value, `AmbiguousZero` is raised.
    """
    if isinstance(classes, Path | str):
        classes = read_class_list(classes)
    elif not isinstance(classes, ClassList):
        classes = ClassList({n: name for n, name in enumerate(classes or (), 1) if name}, by_position=True)
    source = cache(source)
    pairing = pair_masks(folder, names, lambda name: source(name).path)
    if not pairing.masks:
        found = f"No image pairs with {_listed(pairing.unpaired)}" if pairing.unpaired else "No masks"
        remedy = "Name each mask as its image, with or without _mask."
        raise RtmError(" ".join([f"{found} in {folder}.", remedy, *pairing.left_out.notes]))
    files = {name: MaskFile(path, source(name)) for name, path in pairing.masks.items()}
    seen = _values(list(files.values()), progress)
    voc = all(file.has_voc_palette for file in files.values())
    return MaskSet(files, interpret(seen, voc, classes, zero_is), pairing)


def _values(files: list[MaskFile], progress: Progress) -> dict[int, Path]:
    seen: dict[int, Path] = {}
    for done, file in enumerate(files):
        for plane, window in file.blocks():
            progress("Checking masks", done, len(files))
            present = np.unique(file.read(plane, window))[: MAX_CLASSES + 4].tolist()
            seen = {value: file.path for value in present if value != TRANSPARENT} | seen
            if len(seen) > MAX_CLASSES + 2:
                raise RtmError(
                    f"{file.path} brings the masks to over {MAX_CLASSES} values, the limit on classes. "
                    "Masks need one value or colour for each class, with no smoothed edges."
                )
    return seen


def _listed(paths: list[Path]) -> str:
    return some([printable(path.name) for path in paths], 8)
