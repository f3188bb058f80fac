"""Commands that learn, name and edit topics."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rtm_core import RtmError
from rtm_core.progress import Progress
from rtm_napari.cli.arguments import Folder, Weights, open_project
from rtm_napari.cli.console import finish, progress_bars
from rtm_napari.cli.flags import PER_RUN
from rtm_napari.cli.status import print_changed, print_topics

if TYPE_CHECKING:
    from rtm_core import Project
    from rtm_core.project import Outcome

Ids = Annotated[list[int], typer.Argument(metavar="TOPICS", help="Topic ids.")]


def _learn(folder: Path, learn: "Callable[[Project, Progress], Outcome]") -> None:
    project = open_project(folder)
    print_changed(project)
    with progress_bars() as progress:
        outcome = learn(project, progress)
    print_topics(project)
    finish(outcome.skipped)


def discover(
    folder: Folder,
    rest: Annotated[
        bool, typer.Option("--rest", help="Keep the named topics, and look only in the rest.")
    ] = False,
    weights: Weights = None,
    **settings: Any,
) -> None:
    """Find the topics that the images share.

    Labels are kept, and names pass to the new topics that match the old ones.
    """
    from rtm_core.settings import ModelSettings

    defaults = {name: ModelSettings.model_fields[name].default for name in PER_RUN if not rest}
    _learn(folder, lambda project, progress: project.discover(progress, rest, **defaults | settings))


def train(folder: Folder, weights: Weights = None, **settings: Any) -> None:
    """Learn from the labels, categories and names."""
    _learn(folder, lambda project, progress: project.train(progress, **settings))


def merge(folder: Folder, ids: Ids) -> None:
    """Make one topic of several."""
    _learn(folder, lambda project, progress: project.merge_topics(ids, progress))


def split(folder: Folder, id: Annotated[int, typer.Argument(metavar="TOPIC", help="A topic id.")]) -> None:
    """Make two topics of one."""
    _learn(folder, lambda project, progress: project.split_topic(id, progress))


def recount(
    folder: Folder, count: Annotated[int, typer.Argument(metavar="COUNT", help="How many topics.")]
) -> None:
    """Change the number of topics, keeping the names."""
    _learn(folder, lambda project, progress: project.set_topic_count(count, progress))


def name(
    folder: Folder,
    pairs: Annotated[
        list[str], typer.Argument(metavar="TOPIC=NAME", help="Such as 3=sky; 3= removes a name.")
    ] = [],  # noqa: B006 (typer does not change it)
    rest_background: Annotated[
        bool, typer.Option("--rest-background", help="Put all other unnamed topics in the background class.")
    ] = False,
) -> None:
    """Name topics. Those with one name make one class."""
    if not (pairs or rest_background):
        raise RtmError("No names were given. Write them like 3=sky 5=grass.")
    names = {}
    for pair in pairs:
        id, equals, text = pair.partition("=")
        if not equals or not id.strip().isdecimal():
            raise RtmError(f"{pair!r} is not a topic id and a name. Write it like 3=sky.")
        names[int(id)] = text
    project = open_project(folder)
    with project.one_step("Name topics"):
        project.name_topics(names)
        if rest_background:
            project.name_rest_background()
    print_topics(project)


def ignore(
    folder: Folder,
    ids: Ids,
    undo: Annotated[bool, typer.Option("--undo", help="Stop ignoring them.")] = False,
) -> None:
    """Mark topics as ignored: 0 in class masks."""
    project = open_project(folder)
    project.ignore_topic(ids, not undo)
    print_topics(project)
