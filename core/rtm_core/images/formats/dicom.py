"""DICOM: a file's frames, or the files of one series, as a stack in the scanner's units."""

import itertools
import warnings
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from rtm_core.arrays import Array
from rtm_core.errors import RtmError
from rtm_core.images.decoded import recent, stamp
from rtm_core.images.location import Location, Part
from rtm_core.images.raster import (
    Box,
    Calibration,
    Raster,
    UnreadableImage,
    box_shape,
    check_decodable,
    decoding,
)
from rtm_core.limits import MAX_PLANES

PROJECTIONS = ("CR", "DX", "MG", "IO", "PX", "XC", "OP")
"""The files of such a series are separate views, not slices."""
CODECS = {
    **dict.fromkeys([uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1], "jpeg_decode"),
    **dict.fromkeys([uid.JPEGLSLossless, uid.JPEGLSNearLossless], "jpegls_decode"),
    **dict.fromkeys([uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL], "jpeg2k_decode"),
}
"""imagecodecs decodes these. pydicom would need plugins, of which one is under the GPL."""
SAME_PLACE = 1e-3
"""Millimetres."""

# It warns of every attribute that bends the standard, as most scanners' files do.
warnings.filterwarnings("ignore", module="pydicom")


@dataclass(frozen=True)
class _Frame:
    path: Path
    index: int
    position: float | None
    """Along the normal of the plane."""
    order: tuple[int, int]
    """The file's number in its series, and the frame's in its file."""
    slope: float
    intercept: float


def _header(path: Path) -> Any:
    """Forced, since the oldest files have no preamble."""
    header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    if "SOPClassUID" not in header and "Rows" not in header:
        raise ValueError("it has no DICOM image or class")
    return header


def _value(header: Any, frame: int, group: str, name: str) -> Any:
    """An attribute of a frame: its own, the one that all frames share, or the file's."""
    own = header.get("PerFrameFunctionalGroupsSequence") or ()
    for groups in (*own[frame : frame + 1], *(header.get("SharedFunctionalGroupsSequence") or ())):
        for item in groups.get(group) or ():
            if item.get(name) is not None:
                return item.get(name)
    return header.get(name)


def _frame_count(header: Any) -> int:
    return int(header.get("NumberOfFrames") or 1)


def list_series(paths: list[Path], problems: dict[Path, str]) -> list[Part]:
    """The images among the files of one folder. Those that cannot be read are added to `problems`."""
    groups, titles, parts = defaultdict(list), {}, []
    for path in paths:
        try:
            with decoding(path):
                header = _header(path)
                if "Rows" not in header:
                    parts.append(Part(Location(path), str(header.get("Modality", "DICOM")), aside=True))
                    continue
                series = header.get("SeriesInstanceUID")
                alone = not series or _frame_count(header) > 1 or header.get("Modality") in PROJECTIONS
                # A scout view may share the series, but not the direction of its slices.
                direction = tuple(round(float(x), 2) for x in header.get("ImageOrientationPatient") or ())
                key = path if alone else (series, header.Rows, header.Columns, direction)
                groups[key].append(path)
                titles[key] = f"{header.get('SeriesNumber') or ''} {header.get('SeriesDescription') or ''}"
        except RtmError as error:
            problems[path] = str(error)
    return parts + [Part(Location.of(files), titles[key].strip()) for key, files in groups.items()]


def _frames(path: Path, header: Any) -> list[_Frame]:
    if (count := _frame_count(header)) > MAX_PLANES:
        raise UnreadableImage(f"{path} has {count:,} planes; the limit is {MAX_PLANES:,}. Split it.")
    frames = []
    for index in range(count):
        value = partial(_value, header, index)
        corner = value("PlanePositionSequence", "ImagePositionPatient")
        sides = value("PlaneOrientationSequence", "ImageOrientationPatient") or (1, 0, 0, 0, 1, 0)
        normal = np.cross(*np.array(sides, float).reshape(2, 3))
        slope, intercept = (
            value("PixelValueTransformationSequence", f"Rescale{n}") for n in ("Slope", "Intercept")
        )
        frames.append(
            _Frame(
                path,
                index,
                position=float(normal @ np.array(corner, float)) if corner else None,
                order=(int(header.get("InstanceNumber") or 0), index),
                slope=float(slope or 1),
                intercept=float(intercept or 0),
            )
        )
    return frames


def _arranged(frames: list[_Frame]) -> tuple[list[_Frame], dict[str, int], float | None]:
    """The frames in order, their axes, and the slices' spacing. Repeated places add a time axis."""
    frames = sorted(frames, key=lambda frame: frame.order)
    places = defaultdict(list)
    for frame in frames:
        places[None if frame.position is None else round(frame.position / SAME_PLACE)].append(frame)
    if None in places or len({len(own) for own in places.values()}) > 1:
        return frames, {"Z": len(frames)}, None
    columns = sorted(places.values(), key=lambda own: own[0].position or 0)
    steps = np.diff([own[0].position or 0 for own in columns])
    spacing = float(f"{np.median(steps):.6g}") if len(steps) else None
    ordered = list(itertools.chain.from_iterable(zip(*columns, strict=True)))
    return ordered, {"T": len(columns[0]), "Z": len(columns)}, spacing


def read_header(location: Location, indices: bool) -> Raster:
    path = location.path
    header, frames = _header(path), []
    if "Rows" not in header:
        raise UnreadableImage(f"{path} is DICOM, but holds no image. Remove it.")
    if header.get("TotalPixelMatrixColumns", 0) > header.Columns:
        raise UnreadableImage(f"{path} holds the tiles of a whole slide. Convert it to OME-TIFF or OME-Zarr.")
    check_decodable(path, (header.Rows, header.Columns))
    for file in location.files:
        with decoding(file):
            frames += _frames(file, header if file == path else _header(file))
    frames, counts, spacing = _arranged(frames)
    if len(frames) > 1 and spacing is None and ("FrameTime" in header or "FrameTimeVector" in header):
        counts = {"T": len(frames)}
    palette = header.get("PhotometricInterpretation") == "PALETTE COLOR" and not indices
    samples = 3 if palette else int(header.get("SamplesPerPixel", 1))
    rescaled = any((frame.slope, frame.intercept) != (1, 0) for frame in frames)
    stored = np.dtype(
        f"{'i' if header.get('PixelRepresentation') else 'u'}{max(header.BitsAllocated // 8, 1)}"
    )
    floating = rescaled or "PixelRepresentation" not in header
    dtype = np.dtype(np.uint8 if palette else np.float32 if floating else stored)
    numbers = np.arange(len(frames)).reshape(tuple(counts.values()))

    def converted(values: Array, frame: _Frame) -> Array:
        if palette:
            colours = apply_color_lut(values, header)[..., :3]
            return (colours >> 8 if colours.max() > 255 else colours).astype(dtype)
        if (
            header.get("PhotometricInterpretation") == "MONOCHROME1"
            and not indices
            and "BitsStored" in header
        ):
            values = (-1 if stored.kind == "i" else 2**header.BitsStored - 1) - values  # 0 is white
        return (values * frame.slope + frame.intercept if rescaled else values).astype(dtype)

    def decode(frame: _Frame) -> Array:
        return np.atleast_3d(converted(_pixels(frame, header, stored), frame))

    def read(level: int, box: Box) -> Array:
        parts = []
        for frame in (frames[number] for number in numbers[box[:-3]].flat):
            with decoding(frame.path):
                key = stamp(frame.path), frame.index, dtype, indices
                parts.append(recent(key, partial(decode, frame))[box[-3:]])
        return np.reshape(parts, box_shape(box))

    padding = header.get("PixelPaddingValue") if samples == 1 else None
    measure = partial(_value, header, 0, "PixelMeasuresSequence")
    height, width = measure("PixelSpacing") or header.get("ImagerPixelSpacing") or (None, None)
    depth = spacing or measure("SpacingBetweenSlices") or measure("SliceThickness")
    return Raster(
        path,
        ((*counts.values(), header.Rows, header.Columns, samples),),
        "".join(counts) + "YXS",
        dtype,
        read,
        # A padding of 0 is also the value of air.
        no_data=(float(converted(np.array([padding]), frames[0])[0]),)
        if isinstance(padding, int) and padding
        else (),
        calibration=Calibration.of((height, "mm"), (width, "mm"), (depth, "mm")),
    )


def _pixels(frame: _Frame, header: Any, stored: np.dtype[Any]) -> Array:
    """The stored values, with colour as RGB."""
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax and syntax not in CODECS and not syntax.is_deflated and _frame_count(header) > 1:
        return pixel_array(frame.path, index=frame.index)
    whole = pydicom.dcmread(frame.path, force=True)
    syntax = whole.file_meta.get("TransferSyntaxUID")
    if syntax not in CODECS:
        whole.file_meta.TransferSyntaxUID = syntax or uid.ImplicitVRLittleEndian
        return pixel_array(whole, index=frame.index)
    data = get_frame(whole.PixelData, frame.index, number_of_frames=_frame_count(whole))
    values = getattr(imagecodecs, CODECS[syntax])(data).astype(stored)
    spare = 8 * stored.itemsize - whole.BitsStored
    return values << spare >> spare  # which carries the sign up
