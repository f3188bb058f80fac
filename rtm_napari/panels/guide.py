"""What the user can do now, and what to do next, in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from rtm_napari.widgets.controls import plural

if TYPE_CHECKING:
    from rtm_core import Project

Next = Literal["open", "discover", "name", "paint", "retrain", "export"]


def why_no_images(project: Project | None) -> str | None:
    return None if project and project.images else "Open some images first."


def why_no_model(project: Project | None) -> str | None:
    return None if project and project.topics else "Discover topics, or paint and train, first."


def why_no_training(project: Project | None) -> str | None:
    if project is None or not project.images:
        return why_no_images(project)
    if project.categories or (project.topics and project.stale):
        return None
    if not project.labelled:
        return "Paint a few strokes first."
    if not project.topics and len(project.state.painted()) < 2:
        return "Paint a second class first, such as the background."
    return None


def next_step(project: Project | None) -> tuple[Next, str]:
    if project is None or not project.images:
        return "open", "Open a folder of images, or try the sample."
    if project.stale and not why_no_training(project):
        if not project.topics:
            return "retrain", "Press Train to spread your labels to every image."
        newer = "your labels" if project.state.model_is_current() else "the new settings"
        return "retrain", f"Press Retrain to apply {newer} to every image."
    if not project.topics:
        if project.classes:
            return "paint", "Paint a few strokes of at least two classes, or press Discover."
        return "discover", "Press Discover to sort all the images into topics: areas that look alike."
    unnamed = sum(not (topic.class_id or topic.ignored) for topic in project.topics)
    if unnamed == len(project.topics):
        return "name", "Type a name beside each topic that you recognise. Topics may share a name."
    if unnamed and not project.labelled:
        return (
            "name",
            f"{plural(unnamed, 'topic')} left to name; or go on to step 4. Unnamed areas export as 0.",
        )
    return "export", "Look through the images, and paint where the classes are wrong. Then export."
