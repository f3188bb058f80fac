"""`Project` and `Snapshot`, the face that every front end calls."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
