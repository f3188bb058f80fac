"""Where an image lies on the map and how much ground its pixels cover, through rasterio."""

import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import affine
import numpy as np
import rasterio
import rasterio.transform
import rasterio.warp
import tifffile
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning
from rasterio.transform import Affine

from rtm_core.arrays import Array
from rtm_core.images.raster import TURNS, Calibration, GeoTag, Raster, UnreadableImage

DRIVERS = ["GTiff", "JP2OpenJPEG", "PNG", "JPEG", "BMP", "WEBP", "GIF"]
"""Others, such as VRT and WMS, would follow a file's references to a network."""
GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
NODES = 257
"""Areas are measured on a lattice of this many pixels each way, and interpolated. On a world map that is
right to 1 part in 50,000."""
GEOCENTRIC = "EPSG:4978"
"""Metres from the centre of the Earth, in which small distances are true ones everywhere."""
_opening = threading.Lock()


@contextmanager
def open_dataset(path: Path, level: int = 0, **settings: str) -> Iterator[Any]:
    """Never ask it for masks or overviews with sidecars in sight: GDAL opens those with any driver."""
    with rasterio.Env(PROJ_NETWORK="OFF", **settings):
        # The filters are the process's, so threads take turns to change them.
        with _opening, warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            options = {"overview_level": level - 1} if level else {}
            dataset = rasterio.io.DatasetReader(path.absolute(), driver=DRIVERS, **options)
        with dataset:
            yield dataset


def georeferenced(raster: Raster, world: Path | None, projection: Path | None, keep_turned: bool) -> Raster:
    """With what GDAL finds in the file and its sidecars, or else with the `world` file and the .prj."""
    with open_dataset(raster.path) as dataset:
        shared = dataset.tags().get("NODATA_VALUES", "").split()
        markers = tuple(map(float, shared)) or dataset.nodatavals
        if any(marker is not None for marker in markers) and not raster.no_data:
            raster = replace(raster, no_data=markers)
        transform, (points, points_crs) = dataset.transform, dataset.gcps
        if transform.is_identity and len(points) < 3 and world:
            transform = _read_world(world)
        if transform.is_identity and len(points) < 3:
            return raster
        crs = points_crs if transform.is_identity else dataset.crs
        if transform.is_identity:
            transform = rasterio.transform.from_gcps(points)
        if not crs and projection:
            crs = _read_projection(projection)
        shape = dataset.shape
        if keep_turned:
            transform, shape = _turned(transform, shape, raster.orientation)
        calibration = _calibration(transform, crs or None, shape)
    if calibration.pixel_size is None and not crs:
        own = raster.calibration
        calibration = replace(calibration, pixel_size=own.pixel_size, unit=own.unit)
    return replace(raster, calibration=calibration, orientation=raster.orientation if keep_turned else 1)


def _read_world(path: Path) -> Affine:
    """GDAL passes over one that it cannot read, such as one with a byte order mark."""
    try:
        return affine.loadsw(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise UnreadableImage(f"{path} is not a world file of six numbers. Mend or remove it.") from error


def _read_projection(path: Path) -> CRS:
    try:
        return CRS.from_wkt(path.read_text("utf-8-sig", "replace"))
    except CRSError as error:
        raise UnreadableImage(f"{path} holds no coordinate system as WKT. Replace or remove it.") from error


def _turned(transform: Affine, shape: tuple[int, int], orientation: int) -> tuple[Affine, tuple[int, int]]:
    """The transform and shape of the upright image."""
    transposed, rows, columns = TURNS.get(orientation, (0, 0, 0))
    height, width = shape[::-1] if transposed else shape
    flip = Affine(1 - 2 * columns, 0, columns * width, 0, 1 - 2 * rows, rows * height)
    matrices = (transform, Affine.permutation() if transposed else Affine.identity(), flip)
    product = np.linalg.multi_dot([np.reshape(tuple(matrix), (3, 3)) for matrix in matrices])
    return Affine(*product[:2].ravel().tolist()), (height, width)


def _calibration(transform: Affine, crs: CRS | None, shape: tuple[int, int]) -> Calibration:
    a, b, c, d, e, f = transform[:6]
    placed = Calibration(
        transform=(a, b, c, d, e, f),
        geo_tags=_geo_tags(transform, crs),
        epsg=crs.to_epsg(confidence_threshold=100) if crs else None,
        crs=crs.to_wkt(version="WKT2_2019") if crs else None,
    )
    if crs is None:
        return placed
    sides = partial(_sides, transform, crs)
    # The middle, unless it is off the globe.
    for rows, columns in ((np.array([(n - 1) / 2]) for n in shape), (_nodes(n, 9) for n in shape)):
        lengths = np.linalg.norm(sides(rows, columns), axis=-1).reshape(2, -1)
        if (known := lengths[:, np.isfinite(lengths).all(0)]).size:
            height, width = (float(f"{size:.6g}") for size in np.median(known, axis=1))
            return replace(placed, pixel_size=(height, width), unit="m", ground_areas=_areas(sides, shape))
    if crs.is_geographic:
        return placed
    # A site's own grid, or another planet's: the map's lengths are all there is.
    metres = crs.units_factor[1]
    return replace(placed, pixel_size=(math.hypot(b, e) * metres, math.hypot(a, d) * metres), unit="m")


def _nodes(size: int, most: int) -> Array:
    return np.linspace(0, size - 1, min(size, most))


def _sides(transform: Affine, crs: CRS, rows: Array, columns: Array) -> Array:
    """(2, rows, columns, 3): the vectors in space down and across each pixel, NaN off the globe."""
    # A quarter of a pixel each way from the centre, so that a pixel at the pole stays on the map.
    steps = np.array([[0.75, 0.5], [0.25, 0.5], [0.5, 0.75], [0.5, 0.25]])[..., None, None]
    row, column = np.broadcast_arrays(rows[:, None] + steps[:, 0], columns + steps[:, 1])
    a, b, c, d, e, f = transform[:6]
    points = _in_space(crs, (a * column + b * row + c).ravel(), (d * column + e * row + f).ravel())
    ends = np.where(np.isfinite(points), points, np.nan).reshape(*row.shape, 3)
    return 2 * (ends[::2] - ends[1::2])


def _in_space(crs: CRS, x: Array, y: Array) -> Array:
    """GDAL raises for the first few points off the globe that it meets, and then gives infinity for them."""
    with rasterio.Env(PROJ_NETWORK="OFF"):
        for _ in range(21):
            try:
                return np.transpose(rasterio.warp.transform(crs, GEOCENTRIC, x, y, np.zeros_like(x)))
            except CPLE_BaseError:
                continue
    return np.full((len(x), 3), np.nan)


def _areas(sides: Callable[[Array, Array], Array], shape: tuple[int, int]) -> Callable[[Array, Array], Array]:
    @cache
    def lattice() -> Array:
        from scipy.ndimage import distance_transform_edt

        # Most maps cover so little of the globe that a few nodes tell all.
        for most in (9, NODES):
            areas = np.linalg.norm(np.cross(*sides(*(_nodes(size, most) for size in shape))), axis=-1)
            if np.ptp(areas) < 1e-2 * areas.max():
                break
        nearest = distance_transform_edt(np.isnan(areas), return_distances=False, return_indices=True)
        return areas[tuple(nearest)]

    def at(rows: Array, columns: Array) -> Array:
        from scipy.ndimage import map_coordinates

        nodes = lattice()
        steps = [(count - 1) / max(size - 1, 1) for count, size in zip(nodes.shape, shape, strict=True)]
        places = np.array(np.broadcast_arrays(rows * steps[0], columns * steps[1]))
        return map_coordinates(nodes, places.reshape(2, -1), order=1, mode="nearest").reshape(
            places.shape[1:]
        )

    return at


def _geo_tags(transform: Affine, crs: CRS | None) -> tuple[GeoTag, ...]:
    """The tags that GDAL writes for this place, taken from a GeoTIFF of one pixel."""
    content = b""
    # A projection that GeoTIFF's keys cannot express goes in as the text that ArcGIS and GDAL both read.
    for flavor in ("STANDARD", "ESRI_PE"):
        with rasterio.Env(GDAL_PAM_ENABLED="NO"), rasterio.MemoryFile() as file:
            layout = {"driver": "GTiff", "width": 1, "height": 1, "count": 1, "dtype": "uint8"}
            with _opening, warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                file.open(**layout, crs=crs, transform=transform, geotiff_keys_flavor=flavor).close()
                with file.open() as written:
                    whole = crs is None or bool(written.crs and written.crs.is_projected == crs.is_projected)
            content = bytes(file.getbuffer())
        if whole:
            break
    with tifffile.TiffFile(BytesIO(content)) as tiff:
        tags = [tag for code in GEO_TAGS if (tag := tiff.pages.first.tags.get(code))]
        # Text is passed on as bytes, since tifffile would refuse any but ASCII.
        return tuple(
            (tag.code, int(tag.dtype), tag.count, content[tag.valueoffset :][: tag.count])
            if tag.dtype == tifffile.DATATYPE.ASCII
            else (tag.code, int(tag.dtype), tag.count, tag.value)
            for tag in tags
        )
