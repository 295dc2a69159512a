"""What every tiled, multi-resolution file offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import cachetools
import numpy as np

from histobench.errors import UserError
from histobench.slides.boxes import Box, Size, read_tiles

MAX_SIDE_PX = 1_000_000
TILES: cachetools.LRUCache[Any, np.ndarray] = cachetools.LRUCache(2**28, lambda rgb: rgb.nbytes)
TILES_LOCK = Lock()


class Pyramid(ABC):
    """`sizes` are the levels', finest first. Each spans the whole slide."""

    path: Path
    sizes: list[Size]
    tile_sizes: list[Size]
    mpp: float | None
    is_tiled = True
    """False where a part cannot be read much faster than the whole."""
    origin = (0, 0)
    """The corner of the scanned area, from which QuPath counts."""
    scanned_size: Size | None = None

    @abstractmethod
    def tile(self, level: int, row: int, column: int) -> np.ndarray:
        """uint8 RGB. What was not scanned is white."""

    def read(self, level: int, box: Box) -> np.ndarray:
        return read_tiles(partial(_tile, self, level), self.tile_sizes[level], box)


@cachetools.cached(TILES, lock=TILES_LOCK)
def _tile(pyramid: Pyramid, level: int, row: int, column: int) -> np.ndarray:
    with blamed_on(pyramid.path):
        return pyramid.tile(level, row, column)


def trim_tiles(size_bytes: int) -> None:
    with TILES_LOCK:
        while TILES.currsize > size_bytes:
            TILES.popitem()


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # each codec has errors of its own
        raise UserError(f"{path} cannot be read as a slide ({error}). It may be cut off: copy it again.") from error


def on_white(rgba: np.ndarray) -> np.ndarray:
    if rgba[..., 3].min() == 255:
        return np.ascontiguousarray(rgba[..., :3])
    return 255 - ((255 - rgba[..., :3]) * rgba[..., 3:].astype(np.uint16) // 255).astype(np.uint8)
