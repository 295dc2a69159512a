"""A metric's statistic, as a record keeps it."""

import base64
import zlib
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

MAX_LISTED = 1024


def packed(statistic: np.ndarray) -> Any:
    """Nested lists. Many counts are compressed instead, as int64: all their lowest bytes first, and so on."""
    if statistic.size <= MAX_LISTED or statistic.dtype.kind not in "iu":
        return statistic.tolist()
    planes = statistic.astype("<i8").reshape(-1, 1).view(np.uint8).T
    return {"shape": statistic.shape, "zlib": base64.b64encode(zlib.compress(planes.tobytes())).decode()}


def total_of(statistics: Iterable[Any]) -> np.ndarray:
    """A case without annotation has None."""
    return reduce(np.add, (unpacked(each) for each in statistics if each is not None))


def unpacked(stored: Any) -> np.ndarray:
    if not isinstance(stored, dict):
        return np.asarray(stored)
    planes = np.frombuffer(zlib.decompress(base64.b64decode(stored["zlib"])), np.uint8).reshape(8, -1)
    return planes.T.copy().view("<i8").reshape(stored["shape"])
