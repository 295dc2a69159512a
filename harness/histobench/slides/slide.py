"""A slide or a region of one, readable at any resolution."""

import math
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import cachetools
import cv2
import numpy as np

from histobench.slides.boxes import Box, Size, read_mirrored
from histobench.slides.images import open_image, read_rgb
from histobench.slides.shifts import Shift

CACHE_BYTES = 2 * 2**30
SAMPLE_PX = 512

_kept: cachetools.LRUCache[Any, np.ndarray] = cachetools.LRUCache(CACHE_BYTES, lambda rgb: rgb.nbytes)
_lock = Lock()


class Slide:
    """The pixels of one case. `mpp` is the size of the file's own pixels, in µm."""

    def __init__(self, path: Path, mpp: float, shift: Shift | None = None) -> None:
        self.path = path
        self.mpp = mpp
        self.shift = shift

    @cached_property
    def size(self) -> Size:
        with open_image(self.path) as image:
            return Size(*image.size)

    @property
    def area_mm2(self) -> float:
        return self.size.width * self.size.height * self.mpp**2 / 1e6

    def size_at(self, mpp: float) -> Size:
        return Size(*(max(1, round(side * self.mpp / mpp)) for side in self.size))

    def read(self, box: Box, mpp: float) -> np.ndarray:
        """(height, width, 3) uint8 of a box counted in pixels of `mpp`. Beyond its edges, the slide is mirrored.

        A pixel's value does not depend on the box that it is read in.
        """
        size = self.size_at(mpp)
        return read_mirrored(lambda inside: _resized(self, size)[inside.slices].copy(), box, size)

    def forget(self) -> None:
        """Free the pixels that were kept for reading again."""
        with _lock:
            for key in [key for key in _kept if key[0] is self]:
                del _kept[key]

    def sample(self, mpp: float) -> np.ndarray:
        """(rows, columns, 3) uint8: up to 512² pixels of `mpp` from all over the slide, for estimating its stains."""
        size = self.size_at(mpp)
        rows, columns = (math.ceil(side / SAMPLE_PX) for side in size[::-1])
        return _resized(self, size)[::rows, ::columns].copy()


@cachetools.cached(_kept, lock=_lock)
def _resized(slide: Slide, size: Size) -> np.ndarray:
    rgb = read_rgb(slide.path)
    if slide.shift:  # before resizing, so that every method meets the same image
        rgb = slide.shift(rgb, slide.mpp)
    if size == slide.size:
        return rgb
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if size.width < slide.size.width else cv2.INTER_LINEAR)
