"""Maps: pyramids of uint8 values over a whole slide, as tiled TIFF."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from histobench.errors import UserError
from histobench.labels.annotation import fill_from_tiles
from histobench.slides import Box, Size, nearest, open_tiff

TILE_PX = 512
STRIP_TILES = 16
SHRINK = 4

Read = Callable[[Box, Size], np.ndarray]
"""The values of a box of any grid: (height, width), or (height, width, channels)."""


def write_map(path: Path, read: Read, size: Size, mpp: float, **tags: Any) -> None:
    """Each level is read on its own grid. `tags` go to tifffile."""
    grids = [size]
    channels = read(Box(0, 0, 1, 1), size).shape[2:]
    tags = {"photometric": "minisblack", "planarconfig": "contig" if channels else None, **tags}
    while max(grids[-1]) > TILE_PX:
        grids.append(Size(*(-(-side // SHRINK) for side in grids[-1])))
    with tifffile.TiffWriter(path, bigtiff=size.area >= 2**32) as tiff:
        for grid in grids:
            per_cm = 1e4 / mpp * grid.width / size.width
            tiff.write(
                _tiles(read, grid),
                shape=(*grid[::-1], *channels),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression="zlib",
                resolution=(per_cm, per_cm),
                resolutionunit="CENTIMETER",
                subfiletype=int(grid != size),
                metadata=None,
                **tags,
            )


class Map:
    """A file that `write_map` wrote."""

    def __init__(self, path: Path) -> None:
        if not (tiff := open_tiff(path)):
            raise UserError(f"{path} is damaged, or was edited after histobench wrote it.")
        self.tiff, self.size = tiff, tiff.sizes[0]

    def read(self, box: Box, grid: Size) -> np.ndarray:
        """(height, width, channels) of a box of any grid, from the coarsest level that is fine enough."""
        level = max((n for n, size in enumerate(self.tiff.sizes) if size.width >= grid.width), default=0)
        rows, columns = nearest(box, grid, self.tiff.sizes[level])
        values = np.zeros((box.height, box.width, self.tiff.first.samplesperpixel), np.uint8)
        return fill_from_tiles(values, partial(self.tiff.values, level), self.tiff.tile_sizes[level], rows, columns)


def _tiles(read: Read, grid: Size) -> Iterator[bytes]:
    for y in range(0, grid.height, TILE_PX):
        for x in range(0, grid.width, STRIP_TILES * TILE_PX):
            strip = read(Box(x, y, STRIP_TILES * TILE_PX, TILE_PX).clipped(Box(0, 0, *grid)), grid)
            shape = (TILE_PX, TILE_PX, *strip.shape[2:])
            is_empty = not strip.any()
            for left in range(0, strip.shape[1], TILE_PX):
                part = strip[:, left : left + TILE_PX]
                if is_empty or (part.shape == shape and part.min() == part.max()):
                    yield _plain(int(part.flat[0]), shape)
                else:
                    tile = np.zeros(shape, np.uint8)
                    tile[: part.shape[0], : part.shape[1]] = part
                    yield bytes(imagecodecs.deflate_encode(tile.tobytes(), level=1))


@cache
def _plain(value: int, shape: tuple[int, ...]) -> bytes:
    return bytes(imagecodecs.deflate_encode(np.full(shape, value, np.uint8).tobytes()))
