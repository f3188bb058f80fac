"""The plugin's keys. napari uses none of them by default."""

from collections.abc import Callable, Mapping

from napari import Viewer
from napari.utils.key_bindings import coerce_keybinding

KEYS = {
    "next image": "N",
    "previous image": "Shift-N",
    "previous class": "Q",
    "next class": "W",
    "retrain": "G",
    "hide overlays": "H",
    "next to label": "J",
    "label a region": "K",
}


def key_hint(command: str) -> str:
    return f"Key: {KEYS[command].replace('-', '+')}"


def bind_keys(viewer: Viewer, commands: Mapping[str, Callable[[], object]]) -> None:
    """Bind each command, except where the user or another plugin has taken its key."""
    for command, function in commands.items():
        if coerce_keybinding(KEYS[command]) not in viewer.keymap:
            viewer.bind_key(KEYS[command], _ignoring_viewer(function))


def _ignoring_viewer(function: Callable[[], object]) -> Callable[[Viewer], None]:
    def pressed(viewer: Viewer) -> None:
        function()

    return pressed
