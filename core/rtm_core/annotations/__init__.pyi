from .mask_classes import AmbiguousMasks, AmbiguousZero
from .settings import ImportSettings
from .shapes import CLASS_COLUMNS, Outline

__all__ = ["CLASS_COLUMNS", "AmbiguousMasks", "AmbiguousZero", "ImportSettings", "Outline"]
