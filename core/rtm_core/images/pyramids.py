"""Masks with coarser levels, for viewers of huge images: OME-Zarr labels and pyramidal OME-TIFF."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from rtm_core.arrays import Array
from rtm_core.colors import rgb
from rtm_core.images.plane_order import time_first
from rtm_core.images.source import ImageSource
from rtm_core.images.units import MICROMETRES
from rtm_core.images.window import Window

TILE = 1024
ZARR_UNITS = {
    **{"Å": "angstrom", "nm": "nanometer", "µm": "micrometer", "mm": "millimeter", "cm": "centimeter"},
    **{"inch": "inch", "ft": "foot", "m": "meter", "km": "kilometer"},
}
Reader = Callable[[int, Window], Array]


def write_ome_zarr(
    path: Path, source: ImageSource, read: Reader, names: Mapping[int, str], colors: Mapping[int, str]
) -> None:
    """A label image of OME-NGFF 0.4, the version that most viewers read."""
    group = zarr.create_group(path, zarr_format=2, overwrite=True)
    axes, levels = _levels(group, source, read)
    unit = ZARR_UNITS.get(source.unit or "")
    height, width = (source.pixel_size if unit else None) or (1, 1)
    spacing = source.calibration.plane_spacing if unit else None

    def described(axis: str) -> dict[str, str]:
        known = unit and (axis in "YX" or (axis == "Z" and spacing))
        return {"name": axis.lower(), "type": "time" if axis == "T" else "space"} | (
            {"unit": str(unit)} if known else {}
        )

    def placed(level: int) -> list[dict[str, Any]]:
        sizes = {"T": 1, "Z": spacing or 1, "Y": height * 2**level, "X": width * 2**level}
        return [{"type": "scale", "scale": [float(sizes[axis]) for axis in axes]}]

    datasets = [{"path": str(n), "coordinateTransformations": placed(n)} for n in range(len(levels))]
    pyramid = {"version": "0.4", "name": "mask", "axes": list(map(described, axes)), "datasets": datasets}
    label = {
        "version": "0.4",
        "colors": [{"label-value": id, "rgba": [*rgb(color), 255]} for id, color in colors.items()],
        "properties": [{"label-value": id, "class": name} for id, name in names.items()],
    }
    attributes: dict[str, Any] = {"multiscales": [pyramid], "image-label": label}
    group.update_attributes(attributes)


def write_ome_tiff(path: Path, source: ImageSource, read: Reader) -> None:
    """Tiled, with the coarser levels in SubIFDs, as Bio-Formats and QuPath read them."""
    import tifffile

    metadata: dict[str, Any] = {"Name": "mask"}
    if source.pixel_size and (factor := MICROMETRES.get(source.unit or "")):
        sizes = zip("ZYX", (source.calibration.plane_spacing, *source.pixel_size), strict=True)
        metadata |= {f"PhysicalSize{axis}": size * factor for axis, size in sizes if size}
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        axes, levels = _levels(zarr.create_group(scratch, zarr_format=2), source, read)
        metadata["axes"] = axes
        with tifffile.TiffWriter(path, bigtiff=True, ome=True) as writer:
            for level in levels:
                place: dict[str, Any] = {"subfiletype": 1, "metadata": None}
                if level is levels[0]:
                    place = {"subifds": len(levels) - 1, "metadata": metadata}
                    place["extratags"] = [(*tag, True) for tag in source.calibration.geo_tags]
                writer.write(
                    (level[(*plane, *window.slices)] for plane, window in _tiles(level.shape)),
                    shape=level.shape,
                    dtype=level.dtype,
                    photometric="minisblack",
                    tile=(TILE, TILE),
                    compression="zlib",
                    compressionargs={"level": 1},
                    maxworkers=1,
                    **place,
                )


def _levels(group: Any, source: ImageSource, read: Reader) -> tuple[str, list[Any]]:
    """The axes, and arrays that halve until one tile holds a plane. Ids are picked, never averaged."""
    axes, planes = time_first(source)
    if not set(axes) <= set("TZ"):  # OME has no other axes of planes.
        axes, planes = "Z", planes.ravel()
    dtype = read(0, Window(0, 0, 1, 1)).dtype
    levels: list[Any] = []
    while not levels or max(levels[-1].shape[-2:]) > TILE:
        shape = [-(-side >> len(levels)) for side in source.shape]
        level = group.create_array(
            str(len(levels)),
            shape=(*planes.shape, *shape),
            dtype=dtype,
            chunks=(*[1] * planes.ndim, *(min(side, TILE) for side in shape)),
            chunk_key_encoding={"name": "v2", "separator": "/"},
            compressors={"id": "blosc", "cname": "zstd", "clevel": 3},
            fill_value=0,
        )
        for plane, window in _tiles(level.shape):
            if levels:
                finer = (slice(2 * part.start, 2 * part.stop) for part in window.slices)
                level[(*plane, *window.slices)] = levels[-1][(*plane, *finer)][::2, ::2]
            else:
                level[(*plane, *window.slices)] = read(int(planes[plane]), window)
        levels.append(level)
    return axes + "YX", levels


def _tiles(shape: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Window]]:
    for plane in np.ndindex(shape[:-2]):
        for window in Window.whole(shape[-2:]).split(TILE):
            yield plane, window
