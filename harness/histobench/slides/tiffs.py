"""TIFF, SVS and OME-TIFF through tifffile, which decodes them several times as fast as OpenSlide."""

import os
import weakref
from functools import cached_property
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from histobench.errors import UserError
from histobench.slides.boxes import Size
from histobench.slides.depths import eight_bits, spare_bits
from histobench.slides.images import MAX_PIXELS
from histobench.slides.pyramid import Pyramid, blamed_on, on_white
from histobench.slides.tiff_metadata import slide_levels

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
INVERTED, GREY, RGB, CMYK, YCBCR = 0, 1, 2, 5, 6
CHANNELS = {INVERTED: (1,), GREY: (1, 3), RGB: (3, 4), CMYK: (4,), YCBCR: (3,)}
JPEG = 7
MAX_TILE_PIXELS = 64_000_000
SAMPLED_TILES = 400


class TiffPyramid(Pyramid):
    def __init__(self, path: Path, tiff: tifffile.TiffFile) -> None:
        self.path = path
        self._descriptor = tiff.filehandle.fileno()
        weakref.finalize(self, tiff.close)
        self._levels, self.mpp = slide_levels(path, tiff)
        firsts = [pages[0].keyframe for pages in self._levels]
        self.first = firsts[0]
        self.page_count = len(self._levels[0])
        self.sizes = [Size(page.imagewidth, page.imagelength) for page in firsts]
        self.tile_sizes = [
            Size(page.tilewidth or page.imagewidth, page.tilelength or page.rowsperstrip) for page in firsts
        ]
        self.is_tiled = self.first.is_tiled or tiff.is_ome
        largest, limit = (self.tile_sizes, MAX_TILE_PIXELS) if self.is_tiled else (self.sizes, MAX_PIXELS)
        if max(size.area for size in largest) > limit:
            raise UserError(f"{path} has strips over the limit of {limit // 10**6} Mpx. Save it with tiles.")
        all_pages = [page for pages in self._levels for page in pages]
        self.has_empty_tiles = not all(all(page.databytecounts) for page in all_pages)
        for page in all_pages:
            if np.max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
                raise UserError(f"{path} is cut off: some of its tiles lie past its end. Copy it again.")

    def grid(self, level: int) -> tuple[int, int]:
        """Its rows and columns of tiles."""
        size, tile = self.sizes[level], self.tile_sizes[level]
        return -(-size.height // tile.height), -(-size.width // tile.width)

    def values(self, level: int, row: int, column: int) -> np.ndarray | None:
        """(height, width, channels) as stored; None for a tile that was never written."""
        down, across = self.grid(level)
        planes = []
        for page in self._levels[level]:
            for index in range(row * across + column, len(page.dataoffsets), across * down):
                if not page.databytecounts[index]:
                    return None
                data = os.pread(self._descriptor, page.databytecounts[index], page.dataoffsets[index])
                planes.append(page.keyframe.decode(data, index, jpegtables=page.jpegtables)[0][0])
        size, tile = self.sizes[level], self.tile_sizes[level]
        values = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)
        return values[: size.height - row * tile.height, : size.width - column * tile.width]

    def tile(self, level: int, row: int, column: int) -> np.ndarray:
        values = self.values(level, row, column)
        photometric = self.first.photometric
        if values is None:
            return np.full((*self.tile_sizes[level][::-1], 3), 255, np.uint8)
        if values.dtype not in (np.uint8, np.uint16) or values.shape[2] not in CHANNELS.get(photometric, ()):
            raise UserError(f"{self.path} is not a brightfield slide: it must be RGB or grey, of 8 or 16 bits.")
        if values.dtype == np.uint16:
            values = eight_bits(values, self._spare_bits)
        if photometric == INVERTED:
            values = ~values
        if photometric == CMYK or (photometric == YCBCR and self.first.compression != JPEG):
            mode = "CMYK" if photometric == CMYK else "YCbCr"
            return np.asarray(Image.frombytes(mode, values.shape[1::-1], values.tobytes()).convert("RGB"))
        return on_white(values) if values.shape[2] == 4 else np.broadcast_to(values, (*values.shape[:2], 3))

    @cached_property
    def _spare_bits(self) -> int:
        places = list(np.ndindex(self.grid(-1)))
        tiles = (self.values(-1, *place) for place in places[:: 1 + len(places) // SAMPLED_TILES])
        found = [tile[:, :: 1 + tile.shape[1] // 64, :3].ravel() for tile in tiles if tile is not None]
        return spare_bits(np.concatenate(found)) if found else 8


def open_tiff(path: Path) -> TiffPyramid | None:
    """None for any other file, and for a TIFF that is one plain page of up to 8 bits, which Pillow reads."""
    with blamed_on(path):
        with path.open("rb") as file:
            if file.read(4) not in SIGNATURES:
                return None
        tiff = tifffile.TiffFile(path)
        first, second = tiff.pages.first, tiff.pages[1:2]
        is_stack = [page.shape for page in second] == [first.shape]
        if first.is_tiled or tiff.is_ome or is_stack or first.dtype not in (np.uint8, np.bool_):
            return TiffPyramid(path, tiff)
        tiff.close()
        return None
