"""Masks from scribbles, with each factor switched off in turn, and discovery."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import entropy

from rtm_core import Project
from rtm_core.parallel import map_in_order
from rtm_core.settings import ModelSettings
from sets import DataSet, scores

FACTORS = ("smoothing", "context", "image_mix", "unlabelled", "validate_features", "refine")
SEEDS = range(5)


def measure(data: DataSet, work: Path) -> Iterator[tuple[str, str]]:
    for features in ("deep", "classic"):
        project = Project.create(work / features, data.files("train"), features=features)
        data.label(project)
        changes = {"": {}}
        if features == "deep":
            changes |= {f", no {factor}": {factor: False} for factor in FACTORS}
            changes[", hard labels"] = {"hard_labels": True}
        for title, change in changes.items():
            project.train(**ModelSettings(**change).model_dump())
            yield f"scribbles, {features}{title}: mIoU", f"{scores(data.test_confusion(project))[1]:.1f}"
    project = Project.create(work / "all", data.files("all"))
    runs = []
    for seed in SEEDS:
        project.discover(topics=len(data.classes), seed=seed)
        runs.append(scores(data.own_confusion(project), match=True))
    accuracy, overlap = np.transpose(runs)
    yield "discovery: accuracy", f"{accuracy.mean():.1f}"
    yield "discovery: range over the seeds", f"{accuracy.min():.1f} to {accuracy.max():.1f}"
    yield "discovery: mIoU", f"{overlap.mean():.1f}"
    project.discover(topics=0, seed=0)
    yield "topics picked without a count", str(len(project.topics))
    yield "their stripes", f"{stripes(project):.1%}"


def stripes(project: Project) -> float:
    """The mutual information of a pixel's topic and its eighth of the width, over the topic's entropy."""
    counts = np.zeros(8 * 256)
    for topics in map_in_order(project.snapshot().topic_map, project.images):
        eighths = 8 * np.arange(topics.shape[1]) // topics.shape[1]
        counts += np.bincount((256 * eighths + topics).ravel(), minlength=len(counts))
    joint = counts.reshape(8, 256)
    return 1 + (entropy(joint.sum(1)) - entropy(counts)) / entropy(joint.sum(0))
