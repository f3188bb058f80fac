from .edits.history import Replayed
from .edits.imports import Imported, WouldOverwrite
from .edits.labels import blob_at
from .pipeline.outcome import Outcome
from .project import Project
from .snapshot import Snapshot
from .storage.folders import is_scratch
from .storage.legend import Class, Topic
from .storage.legend_items import LegendItem, legend_items

__all__ = [
    "Class",
    "Imported",
    "LegendItem",
    "Outcome",
    "Project",
    "Replayed",
    "Snapshot",
    "Topic",
    "WouldOverwrite",
    "blob_at",
    "is_scratch",
    "legend_items",
]
