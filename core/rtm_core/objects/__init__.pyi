from .finding import Objects
from .settings import ClassSettings

__all__ = ["ClassSettings", "Objects"]
