"""One bounded store of decoded pixels for the whole process."""

from collections.abc import Callable, Hashable
from pathlib import Path

from rtm_core.arrays import Array
from rtm_core.memory import Memory

Stamp = tuple[Path, int, int, int, int]

# Two stay whatever their size, so that threads passing from one huge picture to the next decode each once.
_decoded = Memory(256 * 2**20, fewest=2)


def stamp(path: Path) -> Stamp:
    """A key that changes when the file does."""
    status = path.stat()
    return path, status.st_mtime_ns, status.st_size, status.st_ino, status.st_ctime_ns


def recent(key: Hashable, decode: Callable[[], Array]) -> Array:
    """The pixels kept under this key, decoded if need be. They are shared, and so read-only."""
    pixels = _decoded.get(key, decode)
    pixels.flags.writeable = False
    return pixels
