"""Topic models over image regions: numbers and files, with no GUI."""

from typing import TYPE_CHECKING, Any

from rtm_core.errors import Cancelled, RtmError, WeightsUnavailable

if TYPE_CHECKING:
    from rtm_core.project.project import Project

__all__ = ["Cancelled", "Project", "RtmError", "WeightsUnavailable"]


def __getattr__(name: str) -> Any:
    # Project pulls in the numerical libraries, which `rtm --help` and napari's start-up do without.
    if name == "Project":
        from rtm_core.project.project import Project

        return Project
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
