from .errors import Cancelled, RtmError, WeightsUnavailable
from .project.project import Project

__all__ = ["Cancelled", "Project", "RtmError", "WeightsUnavailable"]
