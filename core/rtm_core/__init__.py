"""Topic models over image regions: numbers and files, with no GUI.

A package lists its public names in `__init__.pyi`, and imports each when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
