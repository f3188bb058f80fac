"""Which reader a file goes to. Each is imported only when a file needs it."""

import re
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from rtm_core.images.formats.joined import joined
from rtm_core.images.location import Location, Part
from rtm_core.images.raster import Raster, UnreadableImage, check_parts, decoding

SIGNATURES = {
    "pictures": rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF",
    "dicom": rb".{128}DICM",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "czi": rb"ZISRAWFILE",
    "nikon": rb"\xda\xce\xbe\x0a",
    "lif": rb"\x70\0\0\0.{4}\x2a",
    "hdf5": rb"\x89HDF\r\n",
    "jpeg2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "nifti": rb".{344}n\+1\0|.{4}n\+2\0",
    "mrc": rb".{208}MAP[ \0]",
}
"""How the files of each module in `formats` begin."""
SUFFIX_FORMATS = {
    **{".czi": "czi", ".nd2": "nikon", ".lif": "lif"},
    **dict.fromkeys([".mrc.gz", ".map.gz", ".mrc", ".mrcs", ".map", ".rec", ".st", ".ali"], "mrc"),
    **dict.fromkeys([".dcm", ".dicom", ".ima"], "dicom"),
    **dict.fromkeys([".nii.gz", ".nii"], "nifti"),
    **dict.fromkeys([".h5", ".hdf5", ".he5"], "hdf5"),
}
"""For files with no signature: compressed ones, and those of a format's early years."""


def signed_format(path: Path) -> str | None:
    """The format that a file's first bytes tell."""
    with path.open("rb") as file:
        start = file.read(352)
    return next((name for name, pattern in SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None)


def format_of(path: Path) -> str:
    """The module in `formats` that reads a file. The content decides, whatever the suffix."""
    if path.is_dir():
        return "ome_zarr"
    signed = signed_format(path)
    by_suffix = next((name for end, name in SUFFIX_FORMATS.items() if path.name.lower().endswith(end)), None)
    if (signed, by_suffix) == ("jpeg2000", "nikon"):  # as the first ND2 files were
        return "nikon"
    return signed or by_suffix or "pictures"


def parts_of(path: Path) -> list[Part]:
    """The images in a file, and in the set of files that it belongs to. There is at least one."""
    with decoding(path):
        module = import_module(f"rtm_core.images.formats.{format_of(path)}")
        parts = module.list_parts(path) if hasattr(module, "list_parts") else [Part(Location(path))]
    check_parts(path, len(parts))
    if not parts:
        raise UnreadableImage(f"{path} holds no image. Remove it.")
    return [replace(part, aside=False) for part in parts] if all(part.aside for part in parts) else parts


def located(path: Path) -> Location:
    """The first image that has pixels in this file."""
    images = [part.location for part in parts_of(path) if not part.aside]
    return next((location for location in images if path in location.files), images[0])


def open_raster(path: Path | Location, indices: bool = False, inverted_luts: bool = False) -> Raster:
    """Read the header. With `indices`, stored values are not turned into colours."""
    location = path if isinstance(path, Location) else located(path)
    if location.grid:
        raster = joined(location, partial(open_raster, indices=indices, inverted_luts=inverted_luts))
    else:
        with decoding(location.path):
            module = import_module(f"rtm_core.images.formats.{format_of(location.path)}")
            raster = module.read_header(location, indices)
    if inverted_luts and raster.inverted:
        raster = replace(raster, read=raster.inverted)
    return replace(raster, key=(location.part, location.others, location.grid, inverted_luts))
