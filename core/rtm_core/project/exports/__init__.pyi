from .export import ExportResult
from .settings import ExportSettings
from .training_set import TrainingSet
from .training_settings import TrainingSetSettings

__all__ = ["ExportResult", "ExportSettings", "TrainingSet", "TrainingSetSettings"]
