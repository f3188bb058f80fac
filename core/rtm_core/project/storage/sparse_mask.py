"""The labels of one image, in pixels: a sparse grid of PNG patches. Every edit returns a new one."""

import io
import re
from collections.abc import Callable, Collection, Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.window import Window
from rtm_core.project.storage.blobs import Blob, BlobField
from rtm_core.project.storage.legend import ClassId, Record

PATCH = 1024
PatchKey = Annotated[str, Field(pattern=r"^[0-9]{1,6}-[0-9]{1,12}-[0-9]{1,12}$")]
"""The plane, top and left of a patch, as in "0-1024-2048"."""


class Patch(Record):
    file: BlobField
    values: tuple[ClassId, ...]
    """The class ids that occur in it."""


class SparseMask(Record):
    stem: str = Field(pattern=r"^[A-Za-z0-9_-]{1,60}$")
    """How the names of its files start, so that a person can tell which image they belong to."""
    shape: tuple[int, int]
    patches: dict[PatchKey, Patch] = Field(default_factory=dict)

    @classmethod
    def blank(cls, name: str, shape: tuple[int, int]) -> Self:
        return cls(stem=re.sub(r"[^a-z0-9-]+", "_", name.lower())[-60:], shape=shape)

    @property
    def values(self) -> set[int]:
        return {value for patch in self.patches.values() for value in patch.values}

    def place(self, key: str) -> tuple[int, Window]:
        """The plane and the window of a patch."""
        plane, top, left = map(int, key.split("-"))
        return plane, Window(top, left, min(top + PATCH, self.shape[0]), min(left + PATCH, self.shape[1]))

    def keys(self, plane: int, window: Window) -> Iterator[str]:
        """The patches that a window touches, painted or not."""
        for top in range(window.top // PATCH * PATCH, window.bottom, PATCH):
            for left in range(window.left // PATCH * PATCH, window.right, PATCH):
                yield f"{plane}-{top}-{left}"

    def files(self, plane: int, window: Window) -> tuple[str, ...]:
        """Names that change whenever the labels in a window do. Empty if it has none."""
        return tuple(self.patches[key].file.name for key in self.keys(plane, window) if key in self.patches)

    def differing(self, other: "SparseMask") -> list[str]:
        """The patches that are not the same in another mask of the image."""
        return [
            key for key in self.patches | other.patches if self.patches.get(key) != other.patches.get(key)
        ]

    def pixels(self, key: str) -> Array:
        """A writable copy of one patch."""
        shape = self.place(key)[1].shape
        if key not in self.patches:
            return np.zeros(shape, np.uint8)
        from PIL import Image

        blob = self.patches[key].file
        try:
            with Image.open(io.BytesIO(blob.read()), formats=["PNG"]) as image:
                if image.mode == "L" and image.size == shape[::-1]:
                    return np.array(image)
        except (OSError, Image.DecompressionBombError) as error:
            raise RtmError(f"{blob.name} is damaged ({error}). Restore it from a backup.") from error
        raise RtmError(f"{blob.name} does not fit its image. Restore the project from a backup.")

    def read(self, plane: int, window: Window) -> Array:
        labels = np.zeros(window.shape, np.uint8)
        for key in self.keys(plane, window):
            if key in self.patches:
                inside, outside = self._overlap(key, window)
                labels[outside] = self.pixels(key)[inside]
        return labels

    def written(self, plane: int, window: Window, labels: Array, where: Array | None = None) -> Self:
        """With `labels` over a window, or over the pixels of it that are true in `where`."""
        patches = dict(self.patches)
        for key in self.keys(plane, window):
            inside, outside = self._overlap(key, window)
            if key not in patches and not labels[outside].any():
                continue
            pixels = self.pixels(key)
            new = (
                labels[outside]
                if where is None
                else np.where(where[outside], labels[outside], pixels[inside])
            )
            if not np.array_equal(new, pixels[inside]):
                pixels[inside] = new
                self._put(patches, key, pixels)
        return self if patches == self.patches else self.but(patches=patches)

    def edited(self, keys: Collection[str], edit: Callable[[str, Array], Array]) -> Self:
        """With each of these patches replaced by a function of its key and pixels."""
        patches = dict(self.patches)
        for key in keys:
            self._put(patches, key, edit(key, self.pixels(key)))
        return self.but(patches=patches) if keys else self

    def replaced(self, old: int, new: int) -> Self:
        """With one class id turned into another, or erased."""
        keys = [key for key, patch in self.patches.items() if old in patch.values]
        return self.edited(keys, lambda _, pixels: np.where(pixels == old, np.uint8(new), pixels))

    def _overlap(self, key: str, window: Window) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
        """The pixels that a patch and a window share, as slices of the one and of the other."""
        place = self.place(key)[1]
        shared = place.intersection(window) or Window(window.top, window.left, window.top, window.left)
        return shared.relative_to(place).slices, shared.relative_to(window).slices

    def _put(self, patches: dict[str, Patch], key: str, pixels: Array) -> None:
        import cv2

        values = np.flatnonzero(cv2.calcHist([pixels], [0], None, [256], [0, 256]).ravel()[1:]) + 1
        if not len(values):
            patches.pop(key, None)
            return
        file = Blob.of(f"labels/{self.stem}_{key}", "png", cv2.imencode(".png", pixels)[1].tobytes())
        patches[key] = Patch(file=file, values=tuple(values.tolist()))
