from .export import ExportResult
from .settings import ExportSettings

__all__ = ["ExportResult", "ExportSettings"]
