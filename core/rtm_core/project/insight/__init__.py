"""What the model found, as numbers and pictures: functions of a Snapshot, for the panels and the report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
