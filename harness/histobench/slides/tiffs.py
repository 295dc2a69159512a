"""Tiled TIFF, SVS and OME-TIFF through tifffile, which decodes them several times as fast as OpenSlide."""

import html
import os
import re
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from histobench.errors import UserError
from histobench.slides.boxes import Size
from histobench.slides.pyramid import Pyramid, blamed_on, on_white

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
GREY, RGB, CMYK, YCBCR = 1, 2, 5, 6
CHANNELS = {GREY: (1, 3), RGB: (3, 4), CMYK: (4,), YCBCR: (3,)}
JPEG = 7
MAX_TILE_PIXELS = 64_000_000
UM_PER_UNIT = {"µm": 1, "um": 1, "nm": 1e-3, "mm": 1e3}
UM_PER_TIFF_UNIT = {2: 25_400, 3: 1e4, 4: 1e3, 5: 1}


class TiffPyramid(Pyramid):
    def __init__(self, path: Path, tiff: tifffile.TiffFile) -> None:
        self.path, self._descriptor = path, tiff.filehandle.fileno()
        weakref.finalize(self, tiff.close)
        self._levels: list[list[Any]] = [list(level.pages) for level in tiff.series[0].levels]
        firsts = [pages[0].keyframe for pages in self._levels]
        self.first = firsts[0]
        self.sizes = [Size(page.imagewidth, page.imagelength) for page in firsts]
        self.tile_sizes = [
            Size(page.tilewidth or page.imagewidth, page.tilelength or page.rowsperstrip) for page in firsts
        ]
        if max(size.width * size.height for size in self.tile_sizes) > MAX_TILE_PIXELS:
            raise UserError(f"{path} has strips over the limit of {MAX_TILE_PIXELS // 10**6} Mpx. Save it with tiles.")
        self.mpp = _mpp(tiff, self.first)
        for page in (page for pages in self._levels for page in pages):
            if np.max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
                raise UserError(f"{path} is cut off: some of its tiles lie past its end. Copy it again.")

    def values(self, level: int, row: int, column: int) -> np.ndarray | None:
        """(height, width, channels) as stored; None for a tile that was never written."""
        across, down = (-(-side // tile) for side, tile in zip(self.sizes[level], self.tile_sizes[level], strict=True))
        planes = []
        for page in self._levels[level]:
            for index in range(row * across + column, len(page.dataoffsets), across * down):
                if not page.databytecounts[index]:
                    return None
                data = os.pread(self._descriptor, page.databytecounts[index], page.dataoffsets[index])
                planes.append(page.keyframe.decode(data, index, jpegtables=page.jpegtables)[0][0])
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)

    def tile(self, level: int, row: int, column: int) -> np.ndarray:
        values, photometric = self.values(level, row, column), self.first.photometric
        if values is None:
            return np.full((*self.tile_sizes[level][::-1], 3), 255, np.uint8)
        if values.dtype not in (np.uint8, np.uint16) or values.shape[2] not in CHANNELS.get(photometric, ()):
            raise UserError(f"{self.path} is no brightfield slide: it must be RGB or grey, of 8 or 16 bits.")
        values = values if values.dtype == np.uint8 else (values >> 8).astype(np.uint8)
        if photometric == CMYK or (photometric == YCBCR and self.first.compression != JPEG):
            mode = "CMYK" if photometric == CMYK else "YCbCr"
            return np.asarray(Image.frombytes(mode, values.shape[1::-1], values.tobytes()).convert("RGB"))
        return on_white(values) if values.shape[2] == 4 else np.broadcast_to(values, (*values.shape[:2], 3))


def open_tiled(path: Path) -> TiffPyramid | None:
    """None for any file but a tiled TIFF or an OME-TIFF."""
    with blamed_on(path):
        with path.open("rb") as file:
            if file.read(4) not in SIGNATURES:
                return None
        tiff = tifffile.TiffFile(path)
        if tiff.pages.first.is_tiled or tiff.is_ome:
            return TiffPyramid(path, tiff)
        tiff.close()
        return None


def _mpp(tiff: tifffile.TiffFile, page: Any) -> float | None:
    if found := re.search(r"\|\s*MPP = ([\d.,]+)", page.description):
        return float(found[1].replace(",", "."))
    if found := re.search(r'PhysicalSizeX="([^"]+)"', tiff.ome_metadata or ""):
        unit = re.search(r'PhysicalSizeXUnit="([^"]+)"', tiff.ome_metadata or "")
        return float(found[1]) * UM_PER_UNIT.get(html.unescape(unit[1]) if unit else "µm", 0) or None
    unit_um, per_unit = UM_PER_TIFF_UNIT.get(page.resolutionunit), page.resolution[0]
    return round(unit_um / per_unit, 6) if unit_um and per_unit and "XResolution" in page.tags else None
