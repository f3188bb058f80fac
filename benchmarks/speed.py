"""Our times beside the peers', one after the other on the same machine."""

import json
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.segmentation import felzenszwalb

from rtm_core import Project
from rtm_core.features.extractor import oversegment
from rtm_core.parallel import map_in_order
from rtm_core.settings import FeatureSettings
from sets import DataSet

RTM = Path(sys.executable).with_name("rtm")
STROKES = 5
SEGMENTERS = "convpaint-dino", "convpaint-vgg", "forest"


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rtm(*arguments: object) -> float:
    """The seconds of one whole process."""
    return timed(lambda: subprocess.run([RTM, *map(str, arguments)], check=True, capture_output=True))


def peer(command: str | None, name: str, data: DataSet) -> dict[str, float]:
    if not command:
        return {}
    done = subprocess.run(
        [*shlex.split(command), name, data.folder], check=True, capture_output=True, text=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def retrain_seconds(project: Project, name: str) -> float:
    """The median time from one more stroke, here a wider copy of an old one, to the image's new class map."""
    labels = project.labels(name)

    def stroke(shift: int) -> None:
        moved = np.roll(labels, shift, 0)
        project.set_labels(name, moved, where=moved > 0)
        project.train()
        project.class_map(name)

    stroke(0)
    return statistics.median(timed(lambda shift=shift: stroke(shift)) for shift in range(1, STROKES + 1))


def topic_maps(project: Project, topics: int) -> None:
    project.discover(topics=topics)
    snapshot = project.snapshot()
    for _ in map_in_order(snapshot.topic_map, project.images):
        pass


def measure(data: DataSet, work: Path, peers: str | None) -> Iterator[tuple[str, float, float | None]]:
    """Each kind of work, with our seconds and the peer's."""
    results = [peer(peers, name, data) for name in (*SEGMENTERS, "kmeans-dino")]
    convpaint, *_, k_means = results
    fastest = min((result["segment_s"] for result in results if "segment_s" in result), default=None)
    print(*results, sep="\n", file=sys.stderr)

    def first_training(folder: Path) -> None:
        project = Project.create(folder, data.files("scribbled"))
        data.label(project)
        project.train()

    Project.create(
        work / "warm", data.files("test")[:1]
    ).discover()  # The peers' times leave out loading too.
    yield "first training", timed(lambda: first_training(work / "cold")), convpaint.get("train_s")
    project = Project.create(work / "train", data.files("train"))
    data.label(project)
    project.train()
    seconds = rtm("predict", project.folder, *data.files("test"), "--out", work / "masks")
    yield "`rtm predict`, whole process", seconds, convpaint.get("segment_s")
    yield "the same, beside the fastest peer", seconds, fastest
    yield (
        "retrain and redraw",
        retrain_seconds(project, data.names("scribbled")[-1]),
        convpaint.get("retrain_s"),
    )

    count, started = len(data.classes), time.perf_counter()
    project = Project.create(work / "all", data.files("all"))
    topic_maps(project, count)
    yield "discovery, files to topic maps", time.perf_counter() - started, k_means.get("discover_s")

    pictures = [np.asarray(Image.open(file).convert("RGB")) for file in data.files("test")[:8]]
    ours = timed(lambda: [oversegment(picture / np.float32(255), FeatureSettings()) for picture in pictures])
    yield "oversegmentation, 8 images", ours, timed(lambda: [felzenszwalb(p, min_size=20) for p in pictures])
