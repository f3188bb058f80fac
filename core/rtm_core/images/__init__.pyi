from .axes import AmbiguousAxes, resolve_axes
from .finding import SPECIAL_SUFFIXES
from .listing import list_images
from .raster import UnreadableImage
from .source import ReadOptions, open_image
from .units import PixelSize
from .window import Window

__all__ = [
    "SPECIAL_SUFFIXES",
    "AmbiguousAxes",
    "PixelSize",
    "ReadOptions",
    "UnreadableImage",
    "Window",
    "list_images",
    "open_image",
    "resolve_axes",
]
