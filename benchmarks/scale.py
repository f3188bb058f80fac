"""The working scale: the same images enlarged, or repeated into a wide field, beside the originals."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from rtm_core import Project
from rtm_core.parallel import map_in_order
from sets import DataSet, print_table, scores
from speed import rtm

Change = Callable[[Image.Image, bool], Image.Image]
"""Takes a picture, and whether it is a mask."""


def enlarged(times: int) -> Change:
    def change(picture: Image.Image, is_mask: bool) -> Image.Image:
        method = Image.Resampling.NEAREST if is_mask else Image.Resampling.BICUBIC
        return picture.resize((picture.width * times, picture.height * times), method)

    return change


def repeated(picture: Image.Image, is_mask: bool) -> Image.Image:
    return Image.fromarray(np.tile(np.asarray(picture), (7, 7)))


def changed(data: DataSet, folder: Path, change: Change) -> DataSet:
    """A copy of a set with every image, mask and scribble changed."""

    def write(file: Path) -> None:
        target = folder / file.parent.name / file.name
        target.parent.mkdir(exist_ok=True)
        change(Image.open(file), file.parent.name != "images").save(target, quality=92, compress_level=1)

    shutil.copytree(
        data.folder, folder, ignore=shutil.ignore_patterns("images", "masks", "scribbles", "instances")
    )
    list(
        map_in_order(
            write, [f for kind in ("images", "masks", "scribbles") for f in (data.folder / kind).iterdir()]
        )
    )
    return DataSet(folder)


def trained(data: DataSet, folder: Path, kind: str = "scribbles") -> Project:
    project = Project.create(folder, data.files("train"))
    data.label(project, kind)
    project.train()
    return project


def overlap(data: DataSet, project: Project) -> str:
    return f"{scores(data.test_confusion(project))[1]:.1f}"


def discovered(data: DataSet, folder: Path) -> str:
    project = Project.create(folder, data.files("all"))
    project.discover(topics=len(data.classes))
    return f"{scores(data.own_confusion(project), match=True)[0]:.1f}"


def ten(data: DataSet, project: Project) -> str:
    files, out = data.files("test")[:10], project.folder.with_suffix(".out")
    return f"{min(rtm('predict', project.folder, *files, '--out', out / str(n)) for n in range(3)):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    horses, nuclei = (DataSet(parser.parse_args().data / name) for name in ("horses", "nuclei"))
    with tempfile.TemporaryDirectory() as scratch:
        work, rows = Path(scratch), {}
        pair = horses, changed(horses, work / "6x", enlarged(6))
        projects = [trained(data, work / f"horses {n}") for n, data in enumerate(pair)]
        rows["horses from scribbles, 6×: mIoU"] = list(map(overlap, pair, projects))
        rows["seconds to predict ten"] = list(map(ten, pair, projects))
        rows["discovery, 6×: accuracy"] = [discovered(data, work / f"all {n}") for n, data in enumerate(pair)]
        pair = horses, changed(horses, work / "5x", enlarged(5))
        rows["trained on the originals, 5×: mIoU"] = [overlap(data, projects[0]) for data in pair]
        pair = nuclei, changed(nuclei, work / "7x7", repeated)
        projects = [trained(data, work / f"nuclei {n}") for n, data in enumerate(pair)]
        rows["nuclei from scribbles, 7 × 7: mIoU"] = list(map(overlap, pair, projects))
        rows["trained on the originals, 7 × 7: mIoU"] = [overlap(data, projects[0]) for data in pair]
        rows["nuclei from full masks: mIoU"] = [overlap(nuclei, trained(nuclei, work / "full", "masks")), ""]
        print_table("", ["originals", "changed"], rows)


if __name__ == "__main__":
    main()
