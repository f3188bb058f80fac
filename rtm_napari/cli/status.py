"""Commands that show what a project holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rtm_core import RtmError
from rtm_napari.cli.arguments import Folder, open_project
from rtm_napari.cli.console import count, print_table, progress_bars, say

if TYPE_CHECKING:
    from rtm_core import Project
    from rtm_core.project import Topic


def _meaning(project: "Project", topic: "Topic") -> str:
    name = project.legend.get_class(topic.class_id).name if topic.class_id else "-"
    return f"{name} (ignored)" if topic.ignored else name


def print_topics(project: "Project") -> None:
    print_table(["topic", "class"], [(topic.id, _meaning(project, topic)) for topic in project.topics])


def print_classes(project: "Project") -> None:
    def topics_of(id: int) -> str:
        return " ".join(str(topic.id) for topic in project.topics if topic.class_id == id) or "-"

    rows = [(item.id, item.name, item.color, topics_of(item.id)) for item in project.classes]
    print_table(["class", "name", "colour", "topics"], rows)
    for title, ids in (("Counted", project.legend.counted), ("Background", project.legend.backgrounds)):
        if ids:
            say(f"{title}: {', '.join(project.legend.get_class(id).name for id in ids)}.")


def print_changed(project: "Project") -> None:
    for name in project.changed:
        advice = ""
        if labels := project.state.labels.get(name):
            resized = name not in project.skipped and labels.shape != project.shape(name)
            advice = (
                " Its labels are of another size, and set aside."
                if resized
                else " Check that its labels still fit."
            )
        say(f"Changed: {project.path(name)}.{advice}")


def list_topics(folder: Folder) -> None:
    """List the topics, with their share of the pixels."""

    project = open_project(folder)
    with progress_bars() as progress:
        found = project.survey(progress)
    rows = [
        (topic.id, _meaning(project, topic), topic.color, f"{share:.1%}", round(images))
        for topic, share, images in zip(project.topics, found.shares, found.image_counts, strict=True)
    ]
    print_table(["topic", "class", "colour", "pixels", "images"], rows)


def status(
    folder: Folder,
    images: Annotated[bool, typer.Option("--images", help="List every image as well.")] = False,
) -> None:
    """Show a project's images, classes and next step."""
    from rtm_core.project.insight import next_step

    project = open_project(folder)
    say(
        f"{project.folder}: {count(len(project.images), 'image')}, {len(project.labelled):,} with labels, "
        f"{len(project.categories):,} with a category; {project.feature_settings.features} features; "
        f"{count(len(project.topics), 'topic')}."
    )
    if project.classes:
        print_classes(project)
    if images:
        _print_images(project)
    for name in project.missing:
        path = project.workspace.watcher.lacking(project.state.images[name].file)
        say(f"Missing: {path}. Its labels are kept; `rtm relink` finds it again.")
    print_changed(project)
    say(f"Next: {_ADVICE[next_step(project)]}")


def _print_images(project: "Project") -> None:
    labels = dict.fromkeys(project.labelled, "partial") | dict.fromkeys(project.complete, "complete")
    labels |= dict.fromkeys(project.done, "done")
    rows = [
        (
            name,
            "{} x {}".format(*entry.shape),
            entry.planes,
            _pixel_size(project, name),
            labels.get(name, "-"),
            project.categories.get(name, "-"),
        )
        for name, entry in project.state.images.items()
    ]
    print_table(["image", "size", "planes", "pixel size", "labels", "category"], rows)


def _pixel_size(project: "Project", name: str) -> str:
    try:
        return str(project.source(name).size or "-")
    except RtmError:
        return "?"


_ADVICE = {
    "open": "`rtm add` some images.",
    "discover": "`rtm discover`, or `rtm label` and `rtm train`.",
    "name": "`rtm report` to see the topics, then `rtm name`.",
    "paint": "`rtm label` with two classes or more, or `rtm discover`.",
    "retrain": "`rtm train`, since labels or settings are newer than the model.",
    "export": "`rtm export`, or `rtm predict` for other images.",
}


def recover(
    target: Annotated[
        Path | None, typer.Argument(metavar="PROJECT", help="Where to save the newest unsaved work.")
    ] = None,
) -> None:
    """List or save work that was begun without a project."""
    from rtm_core import Project

    folders = Project.recoverable()
    if not folders:
        say("There is no unsaved work.")
    elif target is None:
        say("\n".join(map(str, folders)))
    else:
        Project.open(folders[0]).save_as(target)
        say(f"Saved the newest unsaved work as {target}.")
