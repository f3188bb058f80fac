"""The files that a GIS keeps beside an image. Without them or a GeoTIFF's tags, rasterio is not loaded."""

import os
from contextlib import suppress
from pathlib import Path

from rtm_core.images.location import UNSTATED, Location
from rtm_core.images.raster import Raster


def _exists(path: Path | str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (`is_file` raises if the added ending makes the name too long)


def sidecars(path: Path) -> dict[str, Path]:
    """Those that exist, by ending: "aux.xml", "msk", "prj", "tab", or a world file's, such as "tfw"."""
    own = path.suffix[1:].lower()
    added, replacing = ["aux.xml", "msk"], ["prj", "tab", "wld", f"{own}w", f"{own[:1]}{own[-1:]}w", "j2w"]
    bases = dict.fromkeys(added, str(path)) | dict.fromkeys(replacing, str(path).removesuffix(path.suffix))
    candidates = ((end, f"{base}.{spelled}") for end, base in bases.items() for spelled in (end.upper(), end))
    return {end: Path(file) for end, file in candidates if _exists(file)}


def masking_sidecars(path: Path) -> list[Path]:
    """Those that say which pixels have data. An .aux.xml often holds only a viewer's statistics."""
    mask, notes = (path.with_name(f"{path.name}.{end}") for end in ("msk", "aux.xml"))
    found = [mask] if _exists(mask) else []
    with suppress(OSError):
        if b"nodata" in notes.read_bytes().lower():
            found.append(notes)
    return found


def with_geography(raster: Raster, location: Location, tagged: bool = False) -> Raster:
    """With its place on the map and its no-data areas, if it has sidecars or is `tagged` with any."""
    found = sidecars(raster.path)
    if not (found or tagged):
        return raster
    from rtm_core.images.formats.geography import georeferenced

    world = next((file for end, file in found.items() if end.endswith(("w", "wld"))), None)
    # GDAL ignores an orientation tag, so a map is read as stored. Labels of older projects lie on it turned.
    raster = georeferenced(raster, world, found.get("prj"), keep_turned=location.part == UNSTATED)
    if "msk" in found:
        from rtm_core.images.formats.tiff_pixels import with_mask_band

        raster = with_mask_band(raster, found["msk"])
    return raster
