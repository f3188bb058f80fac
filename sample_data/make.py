"""Make the sample collections again: `python sample_data/make.py PATH/TO/CMU-1-Small-Region.svs`."""

import argparse
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import data, draw

from rtm_core.arrays import Array

HERE = Path(__file__).parent
TILE_SIDE, TILE_COUNT = 384, 16
SCENE_COUNT, SCRIBBLED_COUNT = 12, 4
CLASSES = ("sky", "grass", "path", "house", "water")
SKY, GRASS, PATH, HOUSE, WATER = range(1, 6)
TINTS = {
    SKY: (160, 200, 240),
    GRASS: (85, 140, 60),
    PATH: (175, 160, 135),
    HOUSE: (165, 80, 60),
    WATER: (45, 95, 150),
}


def save(path: Path, pixels: Array, **options: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, optimize=True, **options)


def make_tissue(slide_path: Path) -> None:
    """Cut the slide on a grid, and keep the tiles with the most tissue."""
    slide = tifffile.imread(slide_path)
    tiles = [
        slide[top : top + TILE_SIDE, left : left + TILE_SIDE]
        for top in range(200, slide.shape[0] - TILE_SIDE, TILE_SIDE)
        for left in range(200, slide.shape[1] - TILE_SIDE, TILE_SIDE)
    ]
    glass = [np.mean(tile.min(axis=2) > 215) for tile in tiles]
    for number, index in enumerate(sorted(np.argsort(glass)[:TILE_COUNT]), 1):
        save(HERE / "tissue" / f"tile_{number:02}.jpg", tiles[index], quality=92, subsampling=0)


def layout(rng: np.random.Generator, height: int, width: int, house: bool, pond: bool) -> Array:
    """Sky over grass, a path up to the horizon, a house at its end and a pond beside it."""
    y, x = np.meshgrid(np.linspace(0, 1, height), np.linspace(0, 1, width), indexing="ij")
    level = rng.uniform(0.33, 0.45)
    horizon = level + 0.04 * np.sin(rng.uniform(3, 7) * x + rng.uniform(0, 6))
    mask = np.where(y < horizon, SKY, GRASS).astype(np.uint8)
    end = rng.choice([0.25, 0.75]) + rng.uniform(-0.05, 0.05)
    depth = y - level
    middle = end + 0.06 * np.sin(rng.uniform(5, 9) * depth) * rng.choice([-1, 1])
    mask[(mask == GRASS) & (abs(x - middle) < 0.05 + 0.17 * depth)] = PATH
    if pond:
        across, down = (x - (1 - end)) / rng.uniform(0.16, 0.22), (y - 0.75) / rng.uniform(0.12, 0.17)
        shore = 1 + 0.1 * np.sin(3 * np.arctan2(down, across) + rng.uniform(0, 6))
        mask[(mask == GRASS) & (np.hypot(across, down) < shore)] = WATER
    if house:
        half, eaves, floor = rng.uniform(0.13, 0.19), level - 0.14, level + 0.12
        rows = np.array([floor, eaves, eaves - 0.13, eaves, floor]) * height
        columns = (end + half * np.array([-1, -1, 0, 1, 1])) * width
        mask[draw.polygon(rows, columns, mask.shape)] = HOUSE
    return mask


def textures() -> dict[int, Array]:
    """Each class's brightness around 1. Sky and water are blurred gravel and grass."""
    grass, gravel, brick = (image.astype(float) for image in (data.grass(), data.gravel(), data.brick()))
    patterns = {
        SKY: (ndimage.gaussian_filter(gravel, (10, 24)), 0.035),
        GRASS: (grass, 0.2),
        PATH: (ndimage.zoom(gravel, 0.6), 0.2),
        HOUSE: (ndimage.zoom(brick.T, 0.55), 0.17),
        WATER: (ndimage.gaussian_filter(grass, (0.7, 5)), 0.12),
    }
    return {key: 1 + contrast * (p - p.mean()) / p.std() for key, (p, contrast) in patterns.items()}


def paint(rng: np.random.Generator, mask: Array, patterns: dict[int, Array]) -> Array:
    height, width = mask.shape
    picture = np.zeros((height, width, 3))
    for class_id, pattern in patterns.items():
        top, left = rng.integers(0, np.subtract(pattern.shape, mask.shape))
        tint = TINTS[class_id] * rng.uniform(0.94, 1.06, 3)
        inside = mask == class_id
        picture[inside] = pattern[top : top + height, left : left + width][inside, None] * tint
    return np.clip(picture * rng.uniform(0.92, 1.05), 0, 255).astype(np.uint8)


def scribble(mask: Array) -> Array:
    """One level stroke through the deepest point of each class."""
    strokes = np.zeros_like(mask)
    for class_id in np.unique(mask):
        depth = ndimage.distance_transform_edt(np.pad(mask == class_id, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        band = np.s_[row - 1 : row + 2, max(column - 25, 0) : column + 25]
        strokes[band][depth[band] > 3] = class_id
    return strokes


def make_scenes() -> None:
    rng, patterns, folder = np.random.default_rng(0), textures(), HERE / "scenes"
    for index in range(SCENE_COUNT):
        height, width = rng.integers(120, 170), rng.integers(160, 230)
        mask = layout(rng, height, width, house=index % 4 != 2, pond=index % 3 != 1)
        name = f"scene_{index + 1:02}.png"
        save(folder / "images" / name, paint(rng, mask, patterns))
        save(folder / "masks" / name, mask)
        if index < SCRIBBLED_COUNT:
            save(folder / "scribbles" / name, scribble(mask))
    (folder / "classes.txt").write_text("\n".join(CLASSES) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slide", type=Path, help="the slide CMU-1-Small-Region, as an SVS file")
    make_tissue(parser.parse_args().slide)
    make_scenes()
