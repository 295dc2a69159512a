"""A slide or a region of one, readable at any resolution."""

import math
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any

import cachetools
import cv2
import numpy as np

from histobench.errors import UserError
from histobench.slides.boxes import Box, Size, nearest, read_mirrored, read_tiles
from histobench.slides.headers import Header, read_header
from histobench.slides.pixel_cache import PixelCache
from histobench.slides.pyramid import TILES, TILES_LOCK
from histobench.slides.scanners import open_pyramid, read_rgb
from histobench.slides.shifts import Shift
from histobench.slides.stains import density
from histobench.slides.tissue import MAX_OVERVIEW_PX, OVERVIEW_MPP, find_tissue

SAMPLE_PX, SAMPLE_PATCH_PX = 512, 64
TILE_PX = 256
MAX_SOURCE_PX = 2048
WHOLE_PIXELS = 64_000_000
DENSITY_MPP = 1.0


class Slide:
    """The pixels of one case. `mpp` is the size of the file's own pixels, in µm.

    A pyramid of more than WHOLE_PIXELS is read tile by tile. Any other file is decoded whole, once for each
    resolution, and kept, so that its format changes no pixel.
    """

    def __init__(self, path: Path, mpp: float, shift: Shift | None = None) -> None:
        self.path, self.mpp, self.shift = path, mpp, shift
        self._cache: dict[Size, PixelCache] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Slide, (self.path, self.mpp, self.shift)

    @cached_property
    def header(self) -> Header:
        return read_header(self.path)

    @property
    def size(self) -> Size:
        return self.header.size

    @property
    def is_large(self) -> bool:
        """Whether it is a whole slide, much of which may be glass, rather than a region of one."""
        return self.size.area > WHOLE_PIXELS

    @property
    def area_mm2(self) -> float:
        return self.size.area * self.mpp**2 / 1e6

    @cached_property
    def tissue(self) -> np.ndarray:
        """A coarse boolean grid over the whole slide: false on glass."""
        mpp = min(OVERVIEW_MPP, self.thumbnail_mpp(16))  # a tiny image must not shrink to one pixel
        mpp = max(mpp, self.mpp, math.sqrt(1e6 * self.area_mm2 / MAX_OVERVIEW_PX))
        return find_tissue(partial(self.read, mpp=mpp), self.size_at(mpp), mpp)

    @cached_property
    def density(self) -> float:
        """How strongly it is stained: the optical density that 1% of its tissue exceeds, at 1 µm/px. Glass has 0."""
        densities = density(self.sample(max(DENSITY_MPP, self.mpp))).mean(axis=2)
        return float(np.percentile(densities[densities > 0], 99)) if densities.any() else 0

    def size_at(self, mpp: float) -> Size:
        return Size(*(max(1, round(side * self.mpp / mpp)) for side in self.size))

    def read(self, box: Box, mpp: float) -> np.ndarray:
        """(height, width, 3) uint8 of a box counted in pixels of `mpp`. Beyond its edges, the slide is mirrored.

        A pixel's value does not depend on the box that it is read in.
        """
        size = self.size_at(mpp)
        read = self._from_pyramid if self.header.is_pyramid and self.is_large else self._from_image
        return read_mirrored(partial(read, size), box, size)

    def sample(self, mpp: float) -> np.ndarray:
        """(rows, columns, 3) uint8: about 512² pixels of `mpp` from all over the tissue, for estimating its stains."""
        size = self.size_at(mpp)
        if not self.is_large:
            down, across = (math.ceil(side / SAMPLE_PX) for side in size[::-1])
            rows, columns = nearest(Box(0, 0, *size), size, Size.of(self.tissue))
            on_tissue = self.tissue[np.ix_(rows[::down], columns[::across])]
            return np.where(on_tissue[..., None], self._whole(size)[::down, ::across], np.uint8(255))
        cells = np.argwhere(self.tissue if self.tissue.any() else ~self.tissue)
        chosen = cells[np.linspace(0, len(cells) - 1, (SAMPLE_PX // SAMPLE_PATCH_PX) ** 2).astype(int)]
        corners = (chosen * size[::-1] // self.tissue.shape).tolist()
        return np.concatenate([self.read(Box(x, y, SAMPLE_PATCH_PX, SAMPLE_PATCH_PX), mpp) for y, x in corners])

    def thumbnail_mpp(self, side_px: int) -> float:
        """The resolution at which the slide's longer side has at most `side_px`."""
        return self.mpp * max(1, max(self.size) / side_px)

    def shifted(self, shift: Shift) -> "Slide":
        """The same slide, with the same glass, under another stain or scanner."""
        other = Slide(self.path, self.mpp, shift)
        other.tissue = self.tissue
        return other

    def forget(self) -> None:
        """Free the pixels that were kept for reading again."""
        self._cache.clear()
        with TILES_LOCK:
            TILES.clear()

    def _from_image(self, size: Size, box: Box) -> np.ndarray:
        return self._whole(size)[box.slices].copy()

    def _whole(self, size: Size) -> np.ndarray:
        with self._lock:
            if size not in self._cache:
                self._cache[size] = PixelCache(self._resized(self._decoded(), size))
            return self._cache[size].view()

    def _decoded(self) -> np.ndarray:
        return read_rgb(self.path)

    def _from_pyramid(self, size: Size, box: Box) -> np.ndarray:
        """Each tile of a fixed grid is resized from the coarsest level that is fine enough."""
        pyramid = open_pyramid(self.path)
        assert pyramid
        fine_enough = [level for level, each in enumerate(pyramid.sizes) if each.width + 1 >= 0.99 * size.width]
        level = 0 if self.shift else max(fine_enough, default=0)
        if pyramid.sizes[level] == size and not self.shift:
            return pyramid.read(level, box)
        side = int(np.clip(MAX_SOURCE_PX * size.width / pyramid.sizes[level].width, 1, TILE_PX))
        return read_tiles(partial(self._tile, level, size, side), Size(side, side), box)

    @cachetools.cached(TILES, lock=TILES_LOCK)
    def _tile(self, level: int, size: Size, side_px: int, row: int, column: int) -> np.ndarray:
        pyramid = open_pyramid(self.path)
        assert pyramid
        source = pyramid.sizes[level]
        tile = Box(column * side_px, row * side_px, side_px, side_px).clipped(Box(0, 0, *size))
        x, right = (round(edge * source.width / size.width) for edge in (tile.x, tile.x + tile.width))
        y, bottom = (round(edge * source.height / size.height) for edge in (tile.y, tile.y + tile.height))
        x, y = min(x, right - 1), min(y, bottom - 1)
        return self._resized(pyramid.read(level, Box(x, y, right - x, bottom - y)), Size(tile.width, tile.height))

    def _resized(self, rgb: np.ndarray, size: Size) -> np.ndarray:
        if self.shift:  # before resizing, so that every method meets the same image
            rgb = self.shift(rgb, self.mpp)
        if Size.of(rgb) == size:
            return rgb
        return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if size.width < rgb.shape[1] else cv2.INTER_LINEAR)


class ArraySlide(Slide):
    """Pixels that are in memory already."""

    def __init__(self, rgb: np.ndarray, mpp: float) -> None:
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise UserError(f"The image is {rgb.dtype} of {rgb.shape}. Give RGB as uint8 of (height, width, 3).")
        super().__init__(Path("array"), mpp)
        self._rgb = np.ascontiguousarray(rgb)
        self.header = Header(Size.of(rgb), mpp)

    def _decoded(self) -> np.ndarray:
        return self._rgb
