"""`rtm undo` and `rtm redo`."""

from typing import TYPE_CHECKING

from rtm_core import RtmError
from rtm_napari.cli.arguments import Folder, open_project
from rtm_napari.cli.console import say

if TYPE_CHECKING:
    from rtm_core.project import Replayed


def undo(folder: Folder) -> None:
    """Take back the last change, made by a command or in the window."""
    project = open_project(folder)
    if (step := project.undo()) is None:
        raise RtmError(f"There is nothing to undo in {project.folder}.")
    say(f"Took back: {_in_words(step)}. `rtm redo` makes it again.")
    if project.undo_text:
        say(f"Next to undo: {project.undo_text}.")


def redo(folder: Folder) -> None:
    """Make again the change that was last taken back."""
    project = open_project(folder)
    if (step := project.redo()) is None:
        raise RtmError(f"There is nothing to redo in {project.folder}.")
    say(f"Made again: {_in_words(step)}.")


def _in_words(step: "Replayed") -> str:
    return step.text if step.image is None else f"{step.text} ({step.image})"
