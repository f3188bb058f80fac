"""Compare tiled and whole results: `python benchmarks/tiles.py DATA/aerial`.

Trains on a set's scribbles, then segments a 2 × 2 mosaic of its largest images both ways.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from rtm_core import Project
from rtm_core.images.finding import find_images
from rtm_core.project.pipeline import tiles


def write_mosaic(paths, target):
    pictures = sorted((np.asarray(Image.open(path).convert("RGB")) for path in paths), key=lambda p: -p.size)[
        :4
    ]
    height, width = (min(picture.shape[axis] for picture in pictures) for axis in (0, 1))
    parts = [picture[:height, :width] for picture in pictures]
    Image.fromarray(np.vstack([np.hstack(parts[:2]), np.hstack(parts[2:])])).save(target)


def main(data, work):
    images = find_images([data / "images"])
    project = Project.create(work / "project", [images[name] for name in find_images([data / "scribbles"])])
    project.import_masks(data / "scribbles", data / "classes.txt")
    project.train()
    write_mosaic(images.values(), work / "mosaic.png")
    tiles.WHOLE_SIDE = tiles.TILE_SIDE
    tiled = project.snapshot().on_images(work / "mosaic.png").class_map("mosaic")
    tiles.WHOLE_SIDE = max(tiled.shape)
    whole = project.snapshot().on_images(work / "mosaic.png").class_map("mosaic")
    print(
        f"{tiled.shape[0]} × {tiled.shape[1]} pixels; tiled and whole agree on {(tiled == whole).mean():.1%}"
    )
    changes = [side[1:] != side[:-1] for side in (tiled, tiled.T)]
    border = np.concatenate([side[tiles.TILE_SIDE - 1] for side in changes]).mean()
    print(f"The class changes at {border:.1%} of the tile borders, and {changes[0].mean():.1%} anywhere")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
