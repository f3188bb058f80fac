from .mask_classes import AmbiguousMasks, AmbiguousZero
from .settings import ImportSettings
from .shapes import Outline

__all__ = ["AmbiguousMasks", "AmbiguousZero", "ImportSettings", "Outline"]
