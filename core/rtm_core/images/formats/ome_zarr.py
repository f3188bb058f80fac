"""OME-Zarr images and plates, and bare Zarr arrays."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import zarr

from rtm_core.arrays import Array
from rtm_core.images.formats.ome_tiff import ASIDE
from rtm_core.images.location import Location, Part, beside
from rtm_core.images.raster import Box, Calibration, Raster, UnreadableImage, check_decodable, check_parts


def list_parts(path: Path) -> list[Part]:
    """The fields of a plate or a well, or the series of bioformats2raw. Each is located by its own folder."""
    node: Any = zarr.open(path, mode="r")
    attributes = _attributes(node)
    if "plate" in attributes:
        check_parts(path, len(wells := attributes["plate"]["wells"]))
        parts = []
        for well in wells:
            fields = list_parts(_inside(path, well["path"]))
            name = well["path"].replace("/", "")
            parts += [
                Part(f.location, f"{name} field {f.title}" if len(fields) > 1 else name) for f in fields
            ]
        return parts
    if "well" in attributes:
        return [
            Part(Location(_inside(path, one["path"])), one["path"]) for one in attributes["well"]["images"]
        ]
    if isinstance(node, zarr.Array) or "multiscales" in attributes:
        return [Part(Location(path))]
    groups = sorted((key for key in node.group_keys() if key.isdecimal()), key=int)
    if len(groups) < 2:
        return [Part(Location(path))]
    names = dict(enumerate(_series_names(path / "OME" / "METADATA.ome.xml")))
    titles = {key: names.get(int(key), "") for key in groups}
    return [Part(Location(path / key), title, bool(ASIDE.search(title))) for key, title in titles.items()]


def _inside(path: Path, name: str) -> Path:
    folder = beside(path / "zarr.json", name)
    if path not in folder.parents:
        raise ValueError(f"{name} is not inside it")
    return folder


def _series_names(path: Path) -> list[str]:
    return (
        [image.get("Name", "") for image in ElementTree.parse(path).findall("{*}Image")]
        if path.is_file()
        else []
    )


def read_header(location: Location, indices: bool) -> Raster:
    path = location.path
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
    # A level that halves Z has other planes than the image, so it cannot stand in for any of them.
    others = [place for place, axis in enumerate(axes) if axis not in "YX"]
    levels = [level for level in levels if all(level.shape[i] == levels[0].shape[i] for i in others)]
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
    units = {axis: own.get("unit") for axis, own in zip(axes, described, strict=True)}
    height, width, depth = ((sizes.get(axis), units.get(axis)) for axis in "YXZ")
    return Calibration.of(height, width, depth)
