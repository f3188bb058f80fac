"""Time and peak memory of the command line on many images, and on one huge one."""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from rtm_core import Project
from sets import DataSet
from speed import RTM, retrain_seconds

HUGE_SIDE, HUGE_TILE = 20_000, 512


def rtm(*arguments: object) -> str:
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen([RTM, *map(str, arguments)], stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"rtm {arguments[0]} failed")
    return f"{time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB"


def whole_loop(work: Path, images: Path, labels: Path, classes: Path) -> Iterator[tuple[str, str]]:
    project = work / "project"
    yield "init", rtm("init", project, images)
    yield "discover", rtm("discover", project)
    yield "label", rtm("label", project, labels, "--classes", classes)
    yield "train", rtm("train", project)
    yield "export", rtm("export", project, "--out", work / "masks")


def many(data: DataSet, work: Path, copies: int) -> Iterator[tuple[str, str]]:
    """The set, with flipped and cropped copies of each image."""
    (images := work / "images").mkdir(parents=True)
    for file in data.files("all"):
        picture = np.asarray(Image.open(file))
        for copy in range(copies):
            altered = Image.fromarray(picture[copy // 2 :, :: -1 if copy % 2 else 1])
            altered.save(images / f"{file.stem}{f'-{copy}' if copy else ''}.png", compress_level=1)
    yield from whole_loop(work, images, data.folder / "scribbles", data.folder / "classes.txt")
    seconds = retrain_seconds(Project.open(work / "project"), data.names("scribbled")[-1])
    yield "retrain and redraw", f"{seconds:.2f} s"


def huge(data: DataSet, work: Path) -> Iterator[tuple[str, str]]:
    """A tiled TIFF made of the set's images. Its first tiles carry their scribbles."""
    side, tile = HUGE_SIDE, (HUGE_TILE, HUGE_TILE)
    files = {file.stem: file for file in data.files("all")}
    names = [name for name in data.names("scribbled") if min(data.mask(name).shape) >= HUGE_TILE]
    pictures = [np.asarray(Image.open(files[name]).convert("RGB"))[:HUGE_TILE, :HUGE_TILE] for name in names]
    strokes = [data.mask(name, "scribbles")[:HUGE_TILE, :HUGE_TILE] for name in names]
    count, blank = (-(-side // HUGE_TILE)) ** 2, np.zeros(tile, np.uint8)
    for folder in ("images", "labels"):
        (work / folder).mkdir(parents=True)
    tiles = (np.roll(pictures[index % len(names)], index // len(names), 0) for index in range(count))
    options = {"dtype": np.uint8, "tile": tile}
    tifffile.imwrite(work / "images/huge.tif", tiles, shape=(side, side, 3), compression="jpeg", **options)
    tiles = (strokes[index] if index < len(names) else blank for index in range(count))
    tifffile.imwrite(work / "labels/huge.tif", tiles, shape=(side, side), compression="zstd", **options)
    yield from whole_loop(work, work / "images", work / "labels", data.folder / "classes.txt")
