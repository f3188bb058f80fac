"""What a correction does to the image that it is painted on, and what sloppy strokes cost.

corrections   Discover and name every topic. Then, from that start, on each of 12 training images: three
              7-pixel strokes of the most missed class, along its largest missed areas within 12 pixels of
              its border, spilling over. The gain is that of the image's mean IoU; over 3 lost is harm.
sloppy        The scribbles with a 9-pixel brush, run on by 20 to 70% of their length at each end, or
              shifted by 12 pixels. The cost is in test mIoU, beside the scribbles as they are.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from rtm_core import Project
from rtm_core.arrays import Array
from sets import DataSet, confusion, scores
from user import User, largest_areas, line, long_axis

IMAGES, BORDER, REACH = 12, 12, 30
SEEDS = range(3)


def gains(user: User) -> list[float]:
    """Of a correction on each image. The user has named the topics."""
    found = []
    for name in user.order[:IMAGES]:
        truth, before = user.data.mask(name), user.shown(name)
        value = int(np.bincount(truth[truth != before], minlength=2)[1:].argmax()) + 1
        inside = cv2.distanceTransform((truth == value).view(np.uint8), cv2.DIST_L2, 3)
        missed = (before != value) & (inside > 0) & (inside <= BORDER)
        if not missed.any():
            continue
        with user.project.one_step("Correct"):
            for area in largest_areas(missed.view(np.uint8), 3):
                points = np.argwhere(area)
                middle = points[np.square(points - points.mean(0)).sum(1).argmin()]
                near = points[np.hypot(*(points - middle).T) <= REACH]
                user.paint(name, line(truth.shape, *long_axis(near), 7), value)
            user.train()
        old, new = (scores(confusion([truth], [shown]))[1] for shown in (before, user.shown(name)))
        found.append(new - old)
        user.project.undo()
    return found


def sloppy(scribbles: Array, kind: str, random: np.random.Generator) -> Array:
    """Scribbles of straight strokes, painted again by a careless hand."""
    painted = np.zeros_like(scribbles)
    for value in np.unique(scribbles[scribbles > 0]):
        for start, end in straight_strokes(scribbles == value, random):
            if kind == "overshooting":
                start, end = (a + (a - b) * random.uniform(0.2, 0.7) for a, b in ((start, end), (end, start)))
            else:
                angle = random.uniform(0, 2 * np.pi)
                start, end = (point + 12 * np.array([np.sin(angle), np.cos(angle)]) for point in (start, end))
            painted[line(scribbles.shape, start, end, 9)] = value
    return painted


def straight_strokes(mask: Array, random: np.random.Generator) -> list[tuple[Array, Array]]:
    """The ends of each stroke. Where strokes cross, the line through most pixels is taken out first."""
    strokes = []
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    for part in range(1, count):
        points = np.argwhere(parts == part)
        while len(points) > 12:
            first, second = points[random.integers(len(points), size=(2, 100))]
            normals = (first - second)[:, ::-1] * [1, -1] / (np.hypot(*(first - second).T)[:, None] + 1e-9)
            near = np.abs(points @ normals.T - (first * normals).sum(1)) <= 3.5
            on = near[:, (near.sum(0) * normals.any(1)).argmax()]
            strokes.append(long_axis(points[on]))
            points = points[~on]
    return strokes


def measure(data: DataSet, work: Path) -> Iterator[tuple[str, str]]:
    project = Project.create(work / "corrections", data.files("train"))
    found = []
    for seed in SEEDS:
        with project.one_step("Name"):
            project.configure(seed=seed)
            user = User(data, project, seed)
            list(user.names())
        found += gains(user)
        project.undo()
    yield "a correction: mean gain", f"{np.mean(found):+.1f}"
    yield "a correction: images harmed", f"{np.mean(np.less(found, -3)):.0%}"
    for kind in ("as they are", "overshooting", "shifted"):
        runs = []
        for seed in SEEDS[: 1 if kind == "as they are" else None]:
            random = np.random.default_rng(seed)
            with project.one_step("Scribble"):
                for value, name in enumerate(data.classes, 1):
                    project.add_class(name, value)
                for name in data.names("scribbled"):
                    own = data.mask(name, "scribbles")
                    project.set_labels(name, own if kind == "as they are" else sloppy(own, kind, random))
                project.train()
            runs.append(scores(data.test_confusion(project))[1])
            project.undo()
        yield f"scribbles {kind}: mIoU", f"{np.mean(runs):.1f}"
