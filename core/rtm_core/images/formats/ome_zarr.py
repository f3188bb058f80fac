"""OME-Zarr images, and bare Zarr arrays."""

from pathlib import Path
from typing import Any

import zarr

from rtm_core.arrays import Array
from rtm_core.images.raster import Box, Calibration, Raster, UnreadableImage, check_decodable
from rtm_core.images.units import unit_symbol


def open_zarr(path: Path) -> Raster:
    node: Any = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return _raster(path, [node], "Q" * node.ndim)
    if "multiscales" not in _attributes(node) and "0" in node:  # as bioformats2raw lays it out
        node = node["0"]
    attributes = _attributes(node)
    if "multiscales" not in attributes:
        raise UnreadableImage(f"{path} holds no OME-Zarr image. Pick the folder of one image inside it.")
    pyramid = attributes["multiscales"][0]
    levels = [node[dataset["path"]] for dataset in pyramid["datasets"]]
    described = [
        axis if isinstance(axis, dict) else {"name": axis}
        for axis in pyramid.get("axes", "tczyx"[-levels[0].ndim :])
    ]
    axes = "".join("C" if axis.get("type") == "channel" else axis["name"][0].upper() for axis in described)
    channels = tuple(channel.get("label", "") for channel in attributes.get("omero", {}).get("channels", ()))
    return _raster(path, levels, axes, channels=channels, calibration=_calibration(pyramid, axes, described))


def _attributes(node: Any) -> dict[str, Any]:
    return dict(node.attrs.get("ome", node.attrs))


def _raster(path: Path, levels: list[Any], axes: str, **header: Any) -> Raster:
    for level in levels:
        check_decodable(path, level.chunks)
        if "pickle" in repr((level.filters, level.compressors)).lower():
            raise UnreadableImage(f"{path} is stored with pickle, which can run code. Save it without.")

    def read(level: int, box: Box) -> Array:
        return levels[level][box]

    return Raster(path, tuple(level.shape for level in levels), axes, levels[0].dtype, read, **header)


def _calibration(pyramid: dict[str, Any], axes: str, described: list[dict[str, Any]]) -> Calibration:
    sizes = dict.fromkeys(axes, 1.0)
    for owner in (pyramid["datasets"][0], pyramid):
        for transformation in owner.get("coordinateTransformations", ()):
            for axis, factor in zip(axes, transformation.get("scale", ()), strict=False):
                sizes[axis] *= factor
    unit = unit_symbol(described[axes.index("X")].get("unit"))
    if unit is None and sizes["Y"] == sizes["X"] == 1:
        return Calibration()
    return Calibration((sizes["Y"], sizes["X"]), unit, sizes.get("Z"))
