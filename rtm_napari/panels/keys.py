"""The plugin's keys. napari uses none of them by default."""

from collections.abc import Callable, Generator, Iterator, Mapping

from napari import Viewer
from napari.utils.key_bindings import coerce_keybinding

KEYS = {
    "next image": "N",
    "previous image": "Shift-N",
    "previous class": "Q",
    "next class": "W",
    "retrain": "G",
    "hide overlays": "H",
    "questions": "J",
    "label a region": "K",
}


def key_hint(command: str) -> str:
    return f"Key: {KEYS[command].replace('-', '+')}"


def bind_keys(viewer: Viewer, commands: Mapping[str, Callable[[], object]]) -> None:
    for command, function in commands.items():
        bind_key(viewer, KEYS[command], function)


def bind_key(viewer: Viewer, key: str | int, function: Callable[[], object]) -> None:
    """Bind a key, unless another plugin has it. The user's Preferences win, also if they change later."""
    binding = coerce_keybinding(key)

    def pressed(viewer: Viewer) -> Iterator[None]:
        keymaps = (getattr(kind, "class_keymap", {}) for kind in type(viewer).__mro__)
        theirs = next((keymap[binding] for keymap in keymaps if binding in keymap), None)
        if theirs is None:
            function()
        elif isinstance(held := theirs(viewer), Generator):
            yield from held

    if binding not in viewer.keymap:
        viewer.bind_key(binding, pressed)
