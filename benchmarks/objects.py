"""Counting: F1 at an IoU of 0.5, the error in the counts, and what objects cost in time and memory.

    python benchmarks/objects.py DATA [nuclei nuclei3d glands shapes stack]

DATA holds the sets. `shapes` and `stack` are generated, and `stack` takes seven CPU minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage

import shapes
from rtm_core import Project
from rtm_core.arrays import Array
from rtm_core.images.finding import find_images
from sets import DataSet, print_table

EVERYTHING = ("--instances", "--objects")
RUNS = 3
"""The quickest counts, since the first may compile kernels."""
STACK = (1000, 512, 512)


def rtm(*arguments: object) -> tuple[float, float]:
    """The CPU seconds and the peak gigabytes of a command."""
    command, quiet = [sys.executable, "-m", "rtm_napari.cli", *map(str, arguments)], subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"rtm {arguments[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def matches(truth: Array, guess: Array) -> tuple[int, int, int]:
    """The numbers of matched, true and found objects."""
    (true, found), overlap = np.unique([truth.ravel(), guess.ravel()], axis=1, return_counts=True)
    true_sizes, found_sizes = np.bincount(true, overlap), np.bincount(found, overlap)
    matched = (3 * overlap > true_sizes[true] + found_sizes[found]) & (true > 0) & (found > 0)
    return matched.sum(), np.count_nonzero(true_sizes[1:]), np.count_nonzero(found_sizes[1:])


def scores(truths: dict[str, Array], out: Path) -> list[str]:
    counts = [
        matches(truth, tifffile.imread(out / f"instances/{name}.tif")) for name, truth in truths.items()
    ]
    matched, true, found = np.array(counts).T
    error = np.abs(found - true).sum() / true.sum()
    return [
        f"{200 * matched.sum() / (true + found).sum():.1f}",
        f"{error:.1%}",
        f"{found.sum()} of {true.sum()}",
    ]


def true_ids(data: DataSet, name: str) -> Array:
    """A set without ids is scored against the connected parts of its second class."""
    if not (data.folder / "instances").exists():
        return ndimage.label(data.mask(name) == 2)[0]
    file = find_images([data.folder / "instances"])[name]
    return tifffile.imread(file) if file.suffix == ".tif" else np.array(Image.open(file))


def scribbled(data: DataSet, work: Path) -> Project:
    split = "train" if (data.folder / "train.txt").exists() else "test"
    project = Project.create(work / "project", data.files(split))
    data.label(project)
    project.train()
    return project


def on_set(data: DataSet, work: Path) -> list[str]:
    project = scribbled(data, work)
    predict = "predict", project.folder, *data.files("test"), "--out"
    plain = min(rtm(*predict, work / "plain")[0] for _ in range(RUNS))
    project.configure_class(2, count=True)
    counting = min(rtm(*predict, work / "counted", *EVERYTHING)[0] for _ in range(RUNS))
    truths = {name: true_ids(data, name) for name in data.names("test")}
    return [*scores(truths, work / "counted"), f"{plain:.1f} s, {counting / plain - 1:+.0%}"]


def on_shapes(options: dict, work: Path) -> list[str]:
    """One image is scribbled on, along two rows, and three others are scored. No rule was chosen on these."""
    drawn = {f"s{seed}": shapes.draw(seed, **options) for seed in range(10, 14)}
    for name, (image, _, _) in drawn.items():
        Image.fromarray(image).save(work / f"{name}.png")
    _, _, stained = drawn.pop("s10")
    project = Project.create(work / "project", [work / "s10.png"])
    ground, thing = project.add_class("ground").id, project.add_class("thing").id
    labels = ndimage.binary_erosion(stained) * thing + ndimage.binary_erosion(~stained) * ground
    project.set_labels("s10", labels * np.isin(np.arange(shapes.SIDE) // 3, (30, 70))[:, None])
    project.train()
    project.configure_class(thing, count=True)
    project.predict([work / f"{name}.png" for name in drawn], work / "out", instances=True)
    return [*scores({name: ids for name, (_, ids, _) in drawn.items()}, work / "out"), ""]


def on_stack(data: DataSet, work: Path) -> str:
    """The set's one stack, mirrored until it has the size of `STACK`."""
    project = scribbled(data, work)
    project.configure_class(2, count=True)
    small, calibration = tifffile.imread(data.files("test")[0]), project.source(project.images[0]).calibration
    large = np.pad(
        small, [(0, side - own) for side, own in zip(STACK, small.shape, strict=True)], "symmetric"
    )
    metadata = {"axes": "ZYX", "unit": "um", "spacing": calibration.plane_spacing}
    resolution = [1 / side for side in calibration.pixel_size]
    tifffile.imwrite(work / "large.tif", large, imagej=True, resolution=resolution, metadata=metadata)
    del large
    seconds, peak = rtm("predict", project.folder, work / "large.tif", "--out", work / "out", *EVERYTHING)
    count = (work / "out/object_counts.csv").read_text(encoding="utf-8-sig").splitlines()[-1].split(",")[4]
    return f"A stack of {STACK}: {count} objects, {seconds:.0f} CPU seconds, {peak:.2f} GB."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["nuclei", "nuclei3d", "glands", "shapes"])
    arguments, rows = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            if part == "shapes":
                for kind, options in shapes.KINDS.items():
                    rows[kind] = on_shapes(options, Path(tempfile.mkdtemp(dir=scratch)))
            elif part == "stack":
                print(on_stack(DataSet(arguments.data / "nuclei3d"), Path(scratch)))
            else:
                rows[part] = on_set(DataSet(arguments.data / part), Path(scratch, part))
    if rows:
        print_table("set", ["F1", "error in the counts", "found", "predict, and with objects"], rows)
