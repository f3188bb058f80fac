"""The seconds of each command, as a whole process, on any folder of images."""

import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import tifffile
from PIL import Image

from rtm_core import Project
from rtm_core.images.finding import find_images
from speed import rtm

EXPORTS = ("", "--overlays", "--areas --objects", "--geojson", "--probabilities")
MODELS = ("--model spatial-ltm", "--model mrf-lda", "--model lda")


def write_stack(images: Path, folder: Path) -> Path:
    """Eight planes of five channels, 256 pixels square, from the first images."""
    files = list(find_images([images]).values())[:8]
    planes = np.stack([Image.open(file).convert("RGB").resize((256, 256)) for file in files]).astype(
        np.uint16
    )
    stack = np.concatenate([planes, planes[..., :2] ** 2 // 255], 3).transpose(0, 3, 1, 2) * 13
    folder.mkdir()
    tifffile.imwrite(folder / "stack.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    return folder


def measure(images: Path, work: Path) -> Iterator[tuple[str, str]]:
    return ((title, f"{seconds:.1f}") for title, seconds in _times(images, work))


def _times(images: Path, work: Path) -> Iterator[tuple[str, float]]:
    project = work / "project"
    yield "`--help`", rtm("--help")
    yield "`init`", rtm("init", project, images)
    yield "`status`", rtm("status", project)
    yield "`discover`", rtm("discover", project, "--topics", 6)
    yield "`recount`", rtm("recount", project, 5)
    yield (
        "`name`",
        rtm("name", project, *(f"{topic.id}=c{topic.id}" for topic in Project.open(project).topics)),
    )
    yield "`train`", rtm("train", project)
    for index, flags in enumerate(EXPORTS):
        yield (
            f"`{f'export {flags}'.strip()}`",
            rtm("export", project, "--out", work / str(index), *flags.split()),
        )
    yield "`evaluate`", rtm("evaluate", project, work / "0")
    yield "`report`", rtm("report", project, "--out", work / "report.html")
    for flags in MODELS:
        yield f"`discover {flags}`", rtm("discover", project, "--topics", 6, *flags.split())
    stack = write_stack(images, work / "stack")
    yield "`init`, a stack of 8 planes and 5 channels", rtm("init", work / "planes", stack)
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(work / "numba")):
        yield "the same, with numba still uncompiled", rtm("init", work / "first", stack)
