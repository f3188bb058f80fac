"""TIFF and its kin: OME-TIFF, ImageJ, GeoTIFF and pyramidal slides."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from rtm_core.arrays import Array
from rtm_core.images.raster import Box, Raster, UnreadableImage
from rtm_core.images.tiff_metadata import calibration, channel_names, no_data_value, stored_description
from rtm_core.images.tiff_pixels import check_segments, open_file, read_box

JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
JPEG_2000 = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000)
UNSUPPORTED = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB, PHOTOMETRIC.CFA)


def open_tiff(path: Path, indices: bool) -> Raster:
    """The file's first series. With `indices`, stored values are not turned into colours."""
    with open_file(path) as tiff:
        if not tiff.series:
            raise UnreadableImage(f"{path} is damaged: it holds no image. Replace or remove it.")
        series = tiff.series[0]
        page = series.keyframe
        check_segments(path, series)
        _check_complete(path, tiff)
        if page.photometric in UNSUPPORTED:
            raise UnreadableImage(f"{path} is in {page.photometric.name} colour. Save it as RGB or grey.")
        raster = Raster(
            path,
            tuple(level.shape for level in series.levels if level.axes == series.axes),
            _axes(tiff, series.axes),
            series.dtype,
            partial(read_box, path),
            channels=channel_names(tiff),
            alpha=any(sample != EXTRASAMPLE.UNSPECIFIED for sample in page.extrasamples[-1:]),
            no_data=no_data_value(page),
            orientation=int(page.tags.valueof("Orientation", 1)),
            lossy=page.compression in JPEG,
            calibration=calibration(tiff),
        )
        if raster.alpha and tiff.is_shaped and "axes" not in stored_description(tiff):
            raster = replace(raster, alpha=_holds_opacity(raster, page))
        if page.photometric != PHOTOMETRIC.PALETTE and not _is_colour(page) and not raster.alpha:
            raster = _samples_as_channels(raster)
        return _in_plain_colours(raster, page, indices, lookup_table=tiff.is_imagej or tiff.is_ome)


def _check_complete(path: Path, tiff: Any) -> None:
    """tifffile reads what is left of a file that was cut short, which would pass for a smaller stack."""
    series, handle = tiff.series[0], tiff.filehandle
    page = series.keyframe
    end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
    if series.dataoffset is not None:
        end = series.dataoffset + series.nbytes
    handle.seek(tiff.pages.next_page_offset)
    following = int.from_bytes(
        handle.read(tiff.tiff.offsetsize), "little" if tiff.byteorder == "<" else "big"
    )
    if (
        end > page.parent.filehandle.size
        or following >= handle.size
        or len(page.dataoffsets) < math.prod(page.chunked)
        or series.size < (tiff.imagej_metadata or {}).get("images", 1) * page.imagelength * page.imagewidth
    ):
        raise UnreadableImage(f"{path} is damaged: it holds fewer pixels than its header says. Replace it.")


def _axes(tiff: Any, axes: str) -> str:
    if tiff.is_shaped and "axes" not in stored_description(tiff) and "S" not in axes and len(axes) > 2:
        return "Q" * len(axes)  # a bare array: its rows and columns need not be the pages'
    return axes.replace("I", "Q").replace("E", "Q" if "C" in axes else "C")


def _is_colour(page: Any) -> bool:
    return page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)


def _samples_as_channels(raster: Raster) -> Raster:
    return raster if "C" in raster.axes else replace(raster, axes=raster.axes.replace("S", "C"))


def _holds_opacity(raster: Raster, page: Any) -> bool:
    """tifffile tags any array of four channels as RGBA unless told otherwise, so its tag needs a check.

    Opacity is mostly one value wherever it is not zero; a measured channel is not.
    """
    if page.samplesperpixel not in (2, 4):
        return False
    box = tuple(
        slice(size - 1, size)
        if axis not in "YX"
        else slice(max(size // 2 - 128, 0), min(size // 2 + 128, size))
        for axis, size in zip(raster.axes, raster.shapes[0], strict=True)
    )
    values = raster.read(0, box)
    values = values[values > 0]
    return bool(np.mean(values == values.max()) >= 0.5) if values.size else raster.dtype == np.uint8


def _in_plain_colours(raster: Raster, page: Any, indices: bool, lookup_table: bool) -> Raster:
    """Turn palette, inverted, CMYK and YCbCr values into grey or RGB.

    In microscopy files a palette is only a `lookup_table` for display, and the values are the data.
    """
    kind, white = page.photometric, 2**page.bitspersample - 1
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None and not lookup_table:
        table = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        if indices or "S" in raster.axes:
            return replace(raster, palette=table[:256].tobytes())
        return _from_palette(raster, table)
    if kind == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4 and raster.dtype.kind == "u":
        return _from_samples(raster, partial(_cmyk_to_rgb, white=white))
    if kind == PHOTOMETRIC.YCBCR and page.compression not in JPEG + JPEG_2000:
        return _from_samples(raster, _ycbcr_to_rgb)
    if indices or raster.dtype.kind not in "bu":
        return raster
    # tifffile writes boolean arrays as MINISWHITE without inverting them.
    boolean_array = raster.dtype == bool and page.parent.is_shaped
    if kind == PHOTOMETRIC.MINISWHITE and "S" not in raster.axes and not boolean_array:
        raster = _mapped(raster, lambda values: values ^ values.dtype.type(white))
    if 1 < page.bitspersample < 8:
        raster = _mapped(raster, lambda values: np.rint(values * (255 / white)).astype(np.uint8))
    return raster


def _mapped(raster: Raster, convert: Callable[[Array], Array]) -> Raster:
    return replace(raster, read=lambda level, box: convert(raster.read(level, box)))


def _from_palette(raster: Raster, table: Array) -> Raster:
    def read(level: int, box: Box) -> Array:
        return np.take(table, raster.read(level, box[:-1]), axis=0)[..., box[-1]]

    shapes = tuple((*shape, 3) for shape in raster.shapes)
    return replace(raster, shapes=shapes, axes=raster.axes + "S", dtype=table.dtype, read=read)


def _from_samples(raster: Raster, to_rgb: Callable[[Array], Array]) -> Raster:
    axis = raster.axes.index("S")

    def read(level: int, box: Box) -> Array:
        every = slice(0, raster.shapes[0][axis])
        samples = np.moveaxis(raster.read(level, (*box[:axis], every, *box[axis + 1 :])), axis, -1)
        colours = np.rint(to_rgb(samples.astype(np.float32))).astype(raster.dtype)
        return np.moveaxis(colours[..., box[axis]], -1, axis)

    shapes = tuple((*shape[:axis], 3, *shape[axis + 1 :]) for shape in raster.shapes)
    return replace(raster, shapes=shapes, read=read, alpha=False)


def _cmyk_to_rgb(inks: Array, white: int) -> Array:
    return (white - inks[..., :3]) * (1 - inks[..., 3:4] / white)


def _ycbcr_to_rgb(samples: Array) -> Array:
    matrix = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]])
    return np.clip((samples[..., :3] - [0, 128, 128]) @ matrix, 0, 255)
