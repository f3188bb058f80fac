"""Leica LIF. Its pixels are stored raw, so a window reads only its own bytes."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import liffile
import numpy as np

from rtm_core.arrays import Array
from rtm_core.images.decoded import Stamp, stamp
from rtm_core.images.location import Location, Part
from rtm_core.images.raster import Box, Calibration, Raster, check_parts, check_size
from rtm_core.images.units import Length

DIMENSIONS = {1: "X", 2: "Y", 3: "Z", 4: "T", 5: "λ", 10: "M"}
"""λ is the emitted wavelength, and M the tile of a scan that was not merged."""


@dataclass(frozen=True)
class _Axis:
    letter: str
    size: int
    stride: int
    step: Length


@dataclass(frozen=True)
class _Series:
    title: str
    offset: int
    dtype: np.dtype[Any]
    axes: list[_Axis]
    """The slowest first."""
    element: Element


@lru_cache(maxsize=8)
def _contents(file: Stamp) -> list[_Series]:
    """The series that have pixels. Photon lists (FLIM) are stored in a way that Leica has not published."""
    with liffile.LifFile(file[0]) as lif:
        images = [image for image in lif.images if not image.is_flim and image.memory_block.size]
        return [
            _Series(i.path, i.memory_block.offset, i.dtype, _axes(i.xml_element), i.xml_element)
            for i in images
        ]


def _axes(element: Element) -> list[_Axis]:
    axes = []
    for own in element.iterfind("Data/Image/ImageDescription/Dimensions/DimensionDescription"):
        size, letter = int(own.attrib["NumberOfElements"]), DIMENSIONS.get(int(own.attrib["DimID"]), "Q")
        if size > 1:  # The length runs from the first pixel's centre to the last one's.
            step = abs(float(own.attrib["Length"])) / (size - 1), own.get("Unit")
            axes.append(_Axis(letter, size, int(own.attrib["BytesInc"]), step))
    return sorted(axes, key=lambda axis: -axis.stride)


def list_parts(path: Path) -> list[Part]:
    parts: list[Part] = []
    for number, series in enumerate(_contents(stamp(path))):
        tiles = next((axis.size for axis in series.axes if axis.letter == "M"), 0)
        check_parts(path, len(parts) + tiles)
        parts += [Part(Location(path, f"{number}/{n}"), f"{series.title} tile {n + 1}") for n in range(tiles)]
        if not tiles:
            parts.append(Part(Location(path, str(number)), series.title, aside=len(series.axes) < 2))
    return parts


def read_header(location: Location, indices: bool) -> Raster:
    """The rows are those of the scan, so an XZ scan is a picture of X and Z."""
    path, (number, _, tile) = location.path, location.part.partition("/")
    series = _contents(stamp(path))[int(number)]
    offset = series.offset + sum(axis.stride * int(tile) for axis in series.axes if axis.letter == "M")
    *planes, rows, columns = (axis for axis in series.axes if axis.letter != "M")
    channels = series.element.findall("Data/Image/ImageDescription/Channels/ChannelDescription")
    colour = sorted(channel.get("ChannelTag", "") for channel in channels) == ["1", "2", "3"]
    if colour:
        channels.sort(key=lambda channel: channel.attrib["ChannelTag"])
    starts = [offset + int(channel.attrib["BytesInc"]) for channel in channels]
    shape, strides = zip(*((axis.size, axis.stride) for axis in (*planes, rows, columns)), strict=True)
    last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    check_size(path, max(starts) + last + series.dtype.itemsize)

    def read(level: int, box: Box) -> Array:
        content = np.memmap(path, mode="r")
        views = (np.ndarray(shape, series.dtype, content, start, strides) for start in starts[box[-1]])
        return np.stack([view[box[:-1]] for view in views], -1)

    spectral = len(channels) == 1 and any(axis.letter == "λ" for axis in planes)
    letters = {"T": "T", "Z": "Z", "Y": "Z", "λ": "C" if spectral else "Q"}
    depth = next((axis.step for axis in planes if axis.letter in "ZY"), (None, None))
    return Raster(
        path,
        ((*shape, len(channels)),),
        "".join(letters.get(axis.letter, "Q") for axis in planes) + ("YXS" if colour or spectral else "YXC"),
        series.dtype,
        read,
        channels=() if colour else _channel_names(series.element, channels),
        calibration=Calibration()
        if rows.letter == "T"
        else Calibration.of(rows.step, columns.step, depth, "µm"),
    )


def _channel_names(element: Element, channels: list[Element]) -> tuple[str, ...]:
    """The dyes, as the channels or else the detectors in use have them. Failing that, the display colours."""
    dyes = [channel.findtext("ChannelProperty[Key='DyeName']/Value") for channel in channels]
    if not all(dyes):
        settings = element.findall(".//LDM_Block_Sequential_List/ATLConfocalSettingDefinition")
        dyes = [
            band.get("DyeName")
            for setting in settings or element.findall("Data/Image/Attachment/ATLConfocalSettingDefinition")
            for detector in setting.iterfind("DetectorList/Detector[@IsActive='1']")
            for band in setting.iterfind("Spectro/MultiBand")
            if band.get("Channel") == detector.get("Channel")
        ]
    if len(dyes) == len(channels) and all(dyes):
        return tuple(str(dye).removeprefix("Leica/") for dye in dyes)
    return tuple(channel.get("LUTName", "") for channel in channels)
