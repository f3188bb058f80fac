"""What the user can do now, and what to do next, in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rtm_core.project.insight import can_train, next_step
from rtm_napari.widgets.text import plural

if TYPE_CHECKING:
    from rtm_core import Project


def why_no_images(project: Project | None) -> str | None:
    return None if project and project.images else "Open some images first."


def why_no_model(project: Project | None) -> str | None:
    return None if project and project.topics else "Discover topics, or paint and train, first."


def why_no_training(project: Project | None) -> str | None:
    if project is None or not project.images or can_train(project):
        return why_no_images(project)
    return (
        "Paint a second class first, such as the background."
        if project.labelled
        else "Paint a few strokes first."
    )


_ADVICE = {
    "open": "Open a folder of images, or try the sample.",
    "discover": "Press Discover to sort all the images into topics: areas that look alike.",
    "name": "Type a name beside each topic that you recognise. Topics may share a name.",
    "paint": "Paint a few strokes of at least two classes, or press Discover.",
    "retrain": "Press Train to spread your labels to every image.",
    "export": "Answer some questions, and paint where the classes are wrong. Then export.",
}


def advice(project: Project | None) -> str:
    step = next_step(project)
    if project and step == "retrain" and project.topics:
        newer = "your labels" if project.state.model_is_current() else "the new settings"
        return f"Press Retrain to apply {newer} to every image."
    if project and step == "name" and (left := len(project.legend.unnamed)) < len(project.topics):
        return f"{plural(left, 'topic')} left to name; or go on to step 4. Unnamed areas export as 0."
    return _ADVICE[step]
