"""Zeiss CZI. czifile finds the blocks of pixels, and a window is put together from those that it meets."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import czifile
import imagecodecs
import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.decoded import Stamp, recent, stamp
from rtm_core.images.location import Location, Part
from rtm_core.images.raster import Box, Calibration, Raster, UnreadableImage, box_shape, check_decodable

JPEG, LZW, JPEG_XR, ZSTD, ZSTD_WITH_HEADER = 1, 2, 4, 5, 6
OLD = czifile.__version__ < "2026"
"""Python 3.11 can have only czifile 2019, which names a few things differently."""


@dataclass(frozen=True)
class _Block:
    """One tile of one plane and channel."""

    start: dict[str, int]
    """By dimension, S being the scene and M the tile."""
    size: dict[str, int]
    stored: tuple[int, int, int]
    """Rows, columns and samples. In a pyramid they are fewer than the block covers."""
    dtype: np.dtype[Any]
    compression: int
    position: int

    @property
    def shrink(self) -> float:
        return max(self.size["Y"], self.size["X"]) / max(self.stored[:2])


@lru_cache(maxsize=8)
def _contents(file: Stamp) -> tuple[dict[int, list[_Block]], ElementTree.Element]:
    """The blocks of each scene, in the order in which they are drawn, and the metadata."""
    scenes = defaultdict(list)
    with file[0].open("rb") as stream, czifile.CziFile(stream) as czi:
        if czi.header.file_part or any(entry.file_part for entry in czi.subblock_directory):
            raise UnreadableImage(f"{file[0]} is one of a set of CZI files. Save the set as one file in ZEN.")
        for block in sorted(map(_block, czi.subblock_directory), key=lambda block: block.start["M"]):
            scenes[max(block.start.get("S", 0), 0)].append(block)
        return dict(sorted(scenes.items())), ElementTree.fromstring(czi.metadata() or "<none/>")


def _block(entry: Any) -> _Block:
    letters = (entry.axes if OLD else entry.dims)[:-1]
    start, size, stored = (
        dict(zip(letters, values, strict=False)) for values in (entry.start, entry.shape, entry.stored_shape)
    )
    start |= {"M": entry.mosaic_index or 0} | ({} if OLD else {"S": entry.scene_index})
    shape = stored["Y"], stored["X"], entry.stored_shape[-1]
    return _Block(start, size, shape, np.dtype(entry.dtype).base, int(entry.compression), entry.file_position)


def list_parts(path: Path) -> list[Part]:
    """The scenes. Photos of the slide and its label are attachments, and so not among them."""
    scenes, metadata = _contents(stamp(path))
    names = {}
    for scene in metadata.iterfind(".//Information/Image/Dimensions/S/Scenes/Scene"):
        well = [shape.get("Name") for shape in scene.iterfind("Shape")]
        names[scene.get("Index")] = " ".join(dict.fromkeys(filter(None, [*well, scene.get("Name")])))
    return [Part(Location(path, str(n)), names.get(str(n)) or f"scene {n + 1}") for n in scenes]


def read_header(location: Location, indices: bool) -> Raster:
    path = location.path
    scenes, metadata = _contents(stamp(path))
    blocks = scenes[int(location.part)]
    finest = min(block.shrink for block in blocks)
    levels: dict[int, list[_Block]] = defaultdict(list)
    for block in blocks:
        check_decodable(path, block.stored[:2], block.stored[2])
        if any(size > 1 for letter, size in block.size.items() if letter not in "YX"):
            raise UnreadableImage(f"{path} has several planes in a block. Export it as OME-TIFF from ZEN.")
        levels[round(block.shrink / finest)].append(block)
    full = levels[1]
    steps = {letter: sorted({b.start.get(letter, 0) for b in full}) for letter in "BVIHRTZC"}
    steps = {letter: own for letter, own in steps.items() if len(own) > 1 or letter == "C"}
    corner = [min(block.start[axis] for block in full) for axis in "YX"]
    sides = [
        max(b.start[axis] + b.size[axis] for b in full) - at for axis, at in zip("YX", corner, strict=True)
    ]
    # Small blocks at the edge give odd factors. A true level covers the image, whose tiles may overlap.
    factors = [factor for factor in sorted(levels) if _cover(levels[factor]) > _cover(full) / 2]
    mosaics = [_Mosaic(path, levels[factor], steps, corner, factor * finest) for factor in factors]
    samples, dtype = max(block.stored[2] for block in full), np.result_type(*{block.dtype for block in full})
    counts = tuple(map(len, steps.values()))
    # The fourth sample of BGRA is padding.
    shapes = [
        (*counts, *(math.ceil(n / mosaic.shrink) for n in sides), min(samples, 3)) for mosaic in mosaics
    ]
    names = [c.get("Name", "") for c in metadata.iterfind(".//Information/Image/Dimensions/Channels/Channel")]
    metres = {
        d.get("Id"): float(d.findtext("Value") or 0) for d in metadata.iterfind(".//Scaling/Items/Distance")
    }
    height, width = ((metres.get(axis, 0) * finest, "m") for axis in "YX")
    tiled = any([block.size["Y"], block.size["X"]] != sides for block in full)
    return Raster(
        path,
        tuple(shapes),
        "".join(letter if letter in "TZC" else "Q" for letter in steps) + "YXS",
        dtype,
        lambda level, box: mosaics[level].read(box, dtype),
        channels=tuple(names[c] for c in steps["C"] if 0 <= c < len(names)),
        valid=(lambda level, rows, columns: mosaics[level].covered(rows, columns)) if tiled else None,
        calibration=Calibration.of(height, width, (metres.get("Z"), "m"), into="µm"),
    )


def _cover(blocks: list[_Block]) -> int:
    return sum(block.size["Y"] * block.size["X"] for block in blocks)


class _Mosaic:
    """The blocks of one pyramid level, with the place of each."""

    def __init__(
        self, path: Path, blocks: list[_Block], steps: dict[str, list[int]], corner: list[int], shrink: float
    ) -> None:
        index = {letter: {at: n for n, at in enumerate(own)} for letter, own in steps.items()}
        self._path, self._blocks, self.shrink = path, blocks, shrink
        self._starts = np.array(
            [
                [own.get(block.start.get(letter, 0), -1) for letter, own in index.items()]
                + [round((block.start[axis] - at) / shrink) for axis, at in zip("YX", corner, strict=True)]
                for block in blocks
            ]
        )
        self._stops = self._starts + [[1] * len(steps) + list(block.stored[:2]) for block in blocks]

    def _meeting(self, box: Box) -> list[tuple[_Block, Box, Box]]:
        """Each block in a box of the last axes, with what they share as part of the box and of the block."""
        low, high = np.array([(span.start, span.stop) for span in box]).T
        corners = self._starts[:, -len(box) :]
        starts, stops = np.maximum(corners, low), np.minimum(self._stops[:, -len(box) :], high)
        return [
            (
                self._blocks[n],
                tuple(map(slice, starts[n] - low, stops[n] - low)),
                tuple(map(slice, starts[n] - corners[n], stops[n] - corners[n]))[-2:],
            )
            for n in np.flatnonzero((starts < stops).all(1))
        ]

    def read(self, box: Box, dtype: np.dtype[Any]) -> Array:
        result = np.zeros(box_shape(box), dtype)
        for block, into, out_of in self._meeting(box[:-1]):
            pixels = _pixels(self._path, block)[out_of]
            result[into] = pixels[..., box[-1]] if block.stored[2] > 1 else pixels
        return result

    def covered(self, rows: slice, columns: slice) -> Array:
        """A slide is scanned only where there is tissue."""
        result = np.zeros(box_shape((rows, columns)), bool)
        for _, into, _ in self._meeting((rows, columns)):
            result[into] = True
        return result


def _pixels(path: Path, block: _Block) -> Array:
    """(rows, columns, samples), colours as RGB."""
    with path.open("rb") as stream, czifile.CziFile(stream) as czi:
        position = block.position
        segment = (czifile.Segment(czi._fh, position) if OLD else czifile.CziSegment(czi, position)).data()
        offset, size = segment.data_offset, segment.data_size
    if block.compression:
        return recent((stamp(path), offset), partial(_decode, path, block, offset, size))
    return _as_rgb(np.memmap(path, block.dtype, "r", offset, block.stored))


def _decode(path: Path, block: _Block, offset: int, size: int) -> Array:
    data = np.fromfile(path, np.uint8, size, offset=offset).tobytes()
    length = math.prod(block.stored) * block.dtype.itemsize
    if block.compression in (JPEG, JPEG_XR):
        decode = imagecodecs.jpeg8_decode if block.compression == JPEG else imagecodecs.jpegxr_decode
        pixels = np.atleast_3d(decode(data))[: block.stored[0], : block.stored[1]]
        # At the edge of a pyramid, ZEN may encode a row or column fewer than it states.
        return np.pad(
            pixels, [(0, block.stored[axis] - pixels.shape[axis]) for axis in (0, 1)] + [(0, 0)], "edge"
        )
    if block.compression == LZW:
        raw = np.frombuffer(imagecodecs.lzw_decode(data, out=length), np.uint8)
    elif block.compression in (ZSTD, ZSTD_WITH_HEADER):
        header = data[: data[0] if block.compression == ZSTD_WITH_HEADER else 0]
        raw = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :], out=length), np.uint8)
        if len(header) == 3 and header[2] & 1:  # all the low bytes, and then all the high ones
            raw = np.stack(np.split(raw, 2), -1)
    else:
        raise UnreadableImage(f"{path} has compression {block.compression}. Save it uncompressed in ZEN.")
    return _as_rgb(raw.view(block.dtype).reshape(block.stored))


def _as_rgb(pixels: Array) -> Array:
    return pixels[..., 2::-1]
