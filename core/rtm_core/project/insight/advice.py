"""What the user should do next. Each front end has its own words for it."""

from typing import Literal

from rtm_core.project.snapshot import ProjectView

NextStep = Literal["open", "discover", "name", "paint", "retrain", "export"]


def can_train(project: ProjectView) -> bool:
    """Whether there is enough to learn from."""
    if project.categories or (project.topics and project.stale):
        return True
    return bool(project.labelled and (project.topics or len(project.state.painted()) > 1))


def next_step(project: ProjectView | None) -> NextStep:
    if project is None or not project.images:
        return "open"
    unnamed = len(project.legend.unnamed)
    naming = unnamed and not (project.labelled or project.categories) and project.state.model_is_current()
    if project.stale and can_train(project) and not naming:
        return "retrain"
    if not project.topics:
        return "paint" if project.classes else "discover"
    if not project.categories and (unnamed == len(project.topics) or (unnamed and not project.labelled)):
        return "name"
    return "export"
