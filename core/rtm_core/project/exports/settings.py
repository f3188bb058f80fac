"""What an export writes."""

from typing import Literal

from pydantic import Field

from rtm_core.settings import Settings


class ExportSettings(Settings):
    """What to write besides the masks and their table, and in which form."""

    topics: bool = Field(
        False, title="Topics instead of classes", description="Write topic ids, whether named or not."
    )
    format: Literal["png", "palette", "tiff", "ome-tiff", "ome-zarr"] = Field(
        "png",
        title="Mask format",
        description="palette is a PNG that shows the colours. tiff keeps the pixel size and georeferencing. "
        "ome-tiff and ome-zarr are pyramids, for huge images. Stacks and huge images are never PNG.",
    )
    overlays: bool = Field(
        False, title="Overlays", description="Also write each image with its mask laid over it in colour."
    )
    probabilities: bool = Field(
        False,
        title="Probabilities",
        description="Also write how likely each class is at each pixel, as TIFF.",
    )
    areas: bool = Field(
        False,
        title="Table of areas",
        description="Also write the area of each class in each image, and which class is largest.",
    )
    instances: bool = Field(
        False,
        title="Object ids",
        description="Also write a TIFF with one id for each object of the counted classes.",
    )
    objects: bool = Field(
        False,
        title="Table of objects",
        description="Also write the size, shape, place and brightness of every object, and their counts.",
    )
    geojson: bool = Field(
        False,
        title="Outlines",
        description="Also write the objects' outlines as GeoJSON, for QuPath or a GIS.",
    )
    min_object_size: int = Field(
        0,
        ge=0,
        le=10**9,
        title="Smallest object",
        description="Objects with fewer pixels are left out of the ids, tables and outlines. "
        "Masks keep them. 0 leaves the specks out of the tables only.",
    )
