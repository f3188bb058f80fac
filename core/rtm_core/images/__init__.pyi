from .axes import AmbiguousAxes, resolve_axes
from .raster import UnreadableImage
from .source import ReadOptions, open_image
from .window import Window

__all__ = ["AmbiguousAxes", "ReadOptions", "UnreadableImage", "Window", "open_image", "resolve_axes"]
