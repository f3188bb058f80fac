"""The collections that ship with the plugin, and their File > Open Sample entries."""

from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

Sample = Literal["tissue", "scenes"]
LayerData = tuple[Any, dict[str, Any], str]

SAMPLE_FOLDER_KEY = "rtm_sample_folder"
"""In a sample layer's metadata: the folder of the collection that the layer is the first image of."""


def sample_folder(name: Sample) -> Path:
    """The folder of a sample's images. It is part of the installed package, so never write there.

    The scenes' `masks/`, `scribbles/` and `classes.txt` lie beside their folder.
    """
    root = Path(str(files("rtm_napari.sample_data")))
    return root / {"tissue": "tissue", "scenes": "scenes/images"}[name]


def tissue() -> list[LayerData]:
    """Tiles of H&E-stained tissue."""
    return _first_image("tissue")


def scenes() -> list[LayerData]:
    """Generated landscapes."""
    return _first_image("scenes")


def _first_image(name: Sample) -> list[LayerData]:
    import numpy as np
    from PIL import Image

    folder = sample_folder(name)
    path = min(folder.glob("[!.]*"))
    with Image.open(path) as picture:
        pixels = np.array(picture)
    return [(pixels, {"name": path.stem, "rgb": True, "metadata": {SAMPLE_FOLDER_KEY: str(folder)}}, "image")]
