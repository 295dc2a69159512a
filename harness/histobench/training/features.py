"""The user's cache of what frozen encoders have computed. It saves time, and never changes a result."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from histobench.files import cache_folder, digest, trim_folder

ROOM_SHARE = 0.02
"""A job clears this share of the limit at a time, so that it need not list the cache for each file that it adds."""


class FeatureCache:
    """`scope` is whatever shapes the features besides their keys. Those that were used longest ago go first.

    Each file is a zip archive, whose checksums expose one that was cut short by a kill or is still being written.
    So jobs share the cache without locks, and whoever meets such a file encodes again.
    """

    def __init__(self, scope: Any, limit_gb: float) -> None:
        self._folder = cache_folder() / "features"
        self._scope = digest(scope)
        self._limit = limit_gb * 1e9
        self._room = 0.0
        self._seconds: dict[str, float] = {}
        self.spent_s = 0.0
        """What this job has spent on encoding."""

    @property
    def encode_s(self) -> float | None:
        """What the features in use took to encode, whichever job did it."""
        return sum(self._seconds.values()) if self._seconds else None

    def get(self, key: str, encode: Callable[[], np.ndarray]) -> np.ndarray:
        path = self._folder / f"{self._scope}{digest(key)}.npz"
        with contextlib.suppress(Exception), path.open("rb") as file, np.load(file) as stored:  # damage is of any kind
            features, self._seconds[key] = stored["features"], float(stored["seconds"])
            with contextlib.suppress(OSError):
                path.touch()
            return features
        began = time.perf_counter()
        features = np.ascontiguousarray(encode())
        self._seconds[key] = time.perf_counter() - began
        with contextlib.suppress(OSError):  # a full or read-only disk
            self._store(path, features, self._seconds[key])
        self.spent_s += time.perf_counter() - began
        return features

    def _store(self, path: Path, features: np.ndarray, seconds: float) -> None:
        size = features.nbytes + 1024  # with the archive's headers
        if size > self._limit:
            return
        if size > self._room:
            self._room = max(size, ROOM_SHARE * self._limit)
            trim_folder(self._folder, self._limit - self._room)
        self._room -= size
        np.savez(path, features=features, seconds=seconds)
