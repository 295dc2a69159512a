"""The scanners' own formats, through OpenSlide."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import openslide

from histobench.errors import UserError
from histobench.slides.boxes import Box, Size
from histobench.slides.images import decode_image
from histobench.slides.pyramid import MAX_SIDE_PX, Pyramid, blamed_on, on_white
from histobench.slides.tiffs import JPEG, open_tiff
from histobench.slides.unread import CONVERT, why_unread_slide

TILE_PX = 512


class ScannerPyramid(Pyramid):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._slide = openslide.OpenSlide(path)
        self.sizes = [Size(*size) for size in self._slide.level_dimensions]
        self.tile_sizes = [Size(TILE_PX, TILE_PX)] * len(self.sizes)
        stated = self._slide.properties
        self.mpp = float(stated.get("openslide.mpp-x", 0)) or None
        self.origin = int(stated.get("openslide.bounds-x", 0)), int(stated.get("openslide.bounds-y", 0))
        if "openslide.bounds-width" in stated:
            self.scanned_size = Size(int(stated["openslide.bounds-width"]), int(stated["openslide.bounds-height"]))

    def tile(self, level: int, row: int, column: int) -> np.ndarray:
        step_px = TILE_PX * self._slide.level_downsamples[level]
        corner = round(column * step_px), round(row * step_px)
        return on_white(np.asarray(self._slide.read_region(corner, level, (TILE_PX, TILE_PX))))


def read_rgb(path: Path) -> np.ndarray:
    """(height, width, 3) uint8 of a whole file, as stored, without EXIF rotation. Transparent is white."""
    pyramid = open_pyramid(path)
    return pyramid.read(0, Box(0, 0, *pyramid.sizes[0])) if pyramid else decode_image(path)


def open_pyramid(path: Path) -> Pyramid | None:
    """None for a plain image. A few files stay open, each with a handle of this process's own."""
    with blamed_on(path):
        stat = path.stat()
        return _opened(path, os.getpid(), stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=64)
def _opened(path: Path, *_: int) -> Pyramid | None:
    if reason := why_unread_slide(path):
        raise UserError(reason)
    vendor = openslide.OpenSlide.detect_format(path)
    if path.suffix.lower() == ".czi":
        try:
            return _within_limit(ScannerPyramid(path))
        except openslide.OpenSlideError as error:
            raise UserError(f"{path} is a Zeiss CZI file that OpenSlide cannot read ({error}). {CONVERT}") from None
    tiled = open_tiff(path) if vendor in (None, "generic-tiff", "aperio") else None
    # OpenSlide knows the colour space of Aperio's JPEG 2000 tiles, and fills an empty tile from a finer level.
    if tiled and (vendor != "aperio" or (tiled.first.compression == JPEG and not tiled.has_empty_tiles)):
        return _within_limit(tiled)
    return _within_limit(ScannerPyramid(path)) if vendor else None


def _within_limit(pyramid: Pyramid) -> Pyramid:
    if (side_px := max(pyramid.sizes[0])) > MAX_SIDE_PX:
        raise UserError(f"{pyramid.path} has a side of {side_px:,} px, over the limit of {MAX_SIDE_PX:,}.")
    return pyramid
