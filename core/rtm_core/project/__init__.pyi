from .edits.imports import Imported, WouldOverwrite
from .pipeline.outcome import Outcome
from .project import Project
from .snapshot import Snapshot
from .storage.folders import is_scratch
from .storage.legend import Class, Topic

__all__ = ["Class", "Imported", "Outcome", "Project", "Snapshot", "Topic", "WouldOverwrite", "is_scratch"]
