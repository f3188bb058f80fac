"""What napari would load on the main thread for its first layer, or the project for its first stroke."""

import importlib

_MODULES = ("pandas", "scipy.ndimage", "skimage.color.colorconv", "cv2", "filelock")


def import_modules() -> None:
    """For a worker."""
    for name in _MODULES:
        importlib.import_module(name)


def load_units() -> None:
    """For the main thread, while the dock opens: pint's lazy registry is not safe to load in another."""
    import pint

    pint.get_application_registry().parse_units("pixel")
