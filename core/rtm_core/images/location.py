"""Where an image is: a file may hold several, and one may be spread over many files."""

import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, Self

from rtm_core.images.raster import UnreadableImage

FIRST = "0"
UNSTATED = ""
"""The part of an image that joined its project before parts were recorded. It is read as it was then."""
Grid = tuple[tuple[str, tuple[str, ...]], ...]
"""Axes, each with the labels of its steps."""


@dataclass(frozen=True)
class Location:
    """All that `open_image` needs to find one image again."""

    path: Path
    """Its file, or the first of them."""
    part: str = FIRST
    """Which of the file's images it is, in the format's own terms."""
    others: tuple[str, ...] = ()
    """Its further files, relative to the folder of `path`."""
    grid: Grid = ()
    """For files that were joined by name: the axes that they fill, in order, the last one fastest."""

    @classmethod
    def of(cls, files: list[Path], **fields: Any) -> Self:
        others = (Path(os.path.relpath(file, files[0].parent)).as_posix() for file in files[1:])
        return cls(files[0], others=tuple(others), **fields)

    @property
    def files(self) -> list[Path]:
        return [self.path, *(Path(os.path.normpath(self.path.parent / name)) for name in self.others)]


@dataclass(frozen=True)
class Part:
    """One image of a file, or of a set of files."""

    location: Location
    title: str = ""
    """What tells it from the file's other images."""
    aside: bool = False
    """Whether it seems to be a preview, a label or a mask rather than data."""


def is_relative(reference: str) -> bool:
    """Whether a name found in a file stays on the file's own drive: no address, share or root."""
    return not PureWindowsPath(reference).anchor and "://" not in reference


def beside(path: Path, reference: str) -> Path:
    """The file that another one names. Files get no say in what is fetched from a network."""
    if not is_relative(reference):
        raise UnreadableImage(
            f"{path} refers to {reference}, which is not followed. Save it with its pixels in or beside it."
        )
    return Path(os.path.normpath(path.parent / reference.replace("\\", "/")))
