"""Arrays that are costly to make again, in memory that does not grow with their number."""

import tempfile
import weakref
from threading import Lock
from typing import IO

import numpy as np

from histobench.files import cache_folder

MEMORY_BYTES = 2**30


class _Shelf:
    """What all kept arrays share. The file has no name, and vanishes with the last array in it."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.in_memory: dict[int, int] = {}
        self._file: weakref.ref[IO[bytes]] | None = None

    def file(self) -> IO[bytes]:
        if not (file := self._file and self._file()):
            cache_folder().mkdir(parents=True, exist_ok=True)
            file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
            self._file = weakref.ref(file)
        return file


_shelf = _Shelf()


class Kept:
    """An array that stays in memory while all such fit in MEMORY_BYTES, and otherwise goes to disk."""

    def __init__(self, array: np.ndarray) -> None:
        self.shape, self._dtype = array.shape, array.dtype
        with _shelf.lock:
            self._array = array if sum(_shelf.in_memory.copy().values()) + array.nbytes <= MEMORY_BYTES else None
            if self._array is not None:
                _shelf.in_memory[id(self)] = array.nbytes
                weakref.finalize(self, _shelf.in_memory.pop, id(self))
            else:
                self._file = _shelf.file()
                self._offset = self._file.seek(0, 2)
                self._file.write(np.ascontiguousarray(array).data)
                self._file.flush()

    def view(self) -> np.ndarray:
        """Copy what you need from it and let it go: only the pages that are touched are read."""
        if self._array is not None:
            return self._array
        with _shelf.lock:
            return np.asarray(np.memmap(self._file, self._dtype, "r", self._offset, self.shape))
