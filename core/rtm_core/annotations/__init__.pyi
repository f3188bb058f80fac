from .mask_classes import AmbiguousZero

__all__ = ["AmbiguousZero"]
