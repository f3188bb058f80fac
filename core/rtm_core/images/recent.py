"""One bounded store of decoded pixels for the whole process."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from weakref import WeakValueDictionary

from rtm_core.arrays import Array

Stamp = tuple[Path, int, int, int]


def stamp(path: Path) -> Stamp:
    """A key that changes when the file does."""
    status = path.stat()
    return path, status.st_mtime_ns, status.st_size, status.st_ino


class RecentArrays:
    """Keeps the arrays used last, up to a budget in bytes.

    The last two stay whatever their size, so that threads passing from one huge picture to the next
    decode each of them once.
    """

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.size = 0
        self._arrays: OrderedDict[Hashable, Array] = OrderedDict()
        self._makers: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Array]) -> Array:
        """The stored array, read-only. Of several threads that miss it, one makes it and the rest wait."""
        with self._lock:
            maker = self._makers.setdefault(key, threading.Semaphore())
        with maker:
            with self._lock:
                if key in self._arrays:
                    self._arrays.move_to_end(key)
                    return self._arrays[key]
            array = make()
            array.flags.writeable = False
            self._keep(key, array)
            return array

    def _keep(self, key: Hashable, array: Array) -> None:
        with self._lock:
            self._arrays[key] = array
            self.size += array.nbytes
            while self.size > self.budget and len(self._arrays) > 2:
                self.size -= self._arrays.popitem(last=False)[1].nbytes


recent = RecentArrays(256 * 2**20)
