"""A small picture of a whole slide whose file holds none, kept in the user's cache for the viewer."""

import contextlib
from pathlib import Path

from PIL import Image

from histobench.files import atomic, cache_folder, file_key, trim_folder
from histobench.slides.boxes import Box
from histobench.slides.scanners import open_pyramid
from histobench.slides.slide import Slide

SIDE_PX = 4096
COARSE_PIXELS = 16_000_000
CACHE_BYTES = 1e9


def overview_of(slide: Slide, making_room: bool = True) -> Slide | None:
    """None if the file has a coarse level of its own, as scanners' files do. Making one reads the whole slide."""
    pyramid = open_pyramid(slide.path) if slide.is_large else None
    if not pyramid or pyramid.sizes[-1].area <= COARSE_PIXELS:
        return None
    path = cache_folder() / "overviews" / f"{file_key(slide.path)}.jpg"
    mpp = slide.thumbnail_mpp(SIDE_PX)
    with contextlib.suppress(OSError):  # a full or read-only disk
        if path.exists() and not path.stat().st_size:
            path.unlink()
        if not path.exists() and (making_room or _bytes_in(path.parent) < CACHE_BYTES):
            trim_folder(path.parent, CACHE_BYTES)
            with atomic(path) as draft:
                Image.fromarray(slide.read(Box(0, 0, *slide.size_at(mpp)), mpp)).save(draft, "JPEG", quality=90)
    return Slide(path, mpp) if path.exists() and path.stat().st_size else None


def _bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*"))
