from .errors import Cancelled, RtmError, WeightsUnavailable
from .project.project import Project
from .project.questions import Questions

__all__ = ["Cancelled", "Project", "Questions", "RtmError", "WeightsUnavailable"]
