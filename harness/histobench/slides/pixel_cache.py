"""Arrays that are costly to make again, in memory that does not grow with their number."""

import os
import tempfile
import weakref
from threading import Lock

import numpy as np

from histobench.files import writable_cache

MEMORY_BYTES = 2**30


class _Overflow:
    """A file without a name, which vanishes with the last array in it."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(dir=writable_cache())  # noqa: SIM115
        weakref.finalize(self, self.file.close)


_lock = Lock()
_in_memory: dict[int, int] = {}
_overflows: weakref.WeakSet[_Overflow] = weakref.WeakSet()
os.register_at_fork(after_in_child=_overflows.clear)  # two processes must not append to one file


class PixelCache:
    """An array that stays in memory while all such fit in `memory_bytes`, or MEMORY_BYTES, and else goes to disk."""

    def __init__(self, array: np.ndarray, memory_bytes: int | None = None) -> None:
        self._shape, self._dtype = array.shape, array.dtype
        with _lock:
            used_bytes = sum(_in_memory.copy().values())
            self._array = array if used_bytes + array.nbytes <= (memory_bytes or MEMORY_BYTES) else None
            if self._array is not None:
                _in_memory[id(self)] = array.nbytes
                weakref.finalize(self, _in_memory.pop, id(self))
            else:
                self._overflow = next(iter(_overflows), None) or _Overflow()
                _overflows.add(self._overflow)
                self._offset = self._overflow.file.seek(0, 2)
                self._overflow.file.write(np.ascontiguousarray(array).data)
                self._overflow.file.flush()

    def view(self) -> np.ndarray:
        """Copy what you need from it and let it go: only the pages that are touched are read."""
        if self._array is not None:
            return self._array
        with _lock:
            return np.asarray(np.memmap(self._overflow.file, self._dtype, "r", self._offset, self._shape))
