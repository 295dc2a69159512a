"""What a file says of itself."""

import math
from dataclasses import dataclass
from pathlib import Path

import tifffile
from PIL import ExifTags, Image

from histobench.errors import UserError
from histobench.slides.boxes import Size
from histobench.slides.images import open_image
from histobench.slides.scanners import open_pyramid
from histobench.slides.tiff_metadata import stated_mpp

MPP_RANGE = (0.05, 20.0)  # 72 to 600 dpi, which programs write when they know nothing, are 353 to 42 µm


@dataclass(frozen=True)
class Header:
    """`origin` is the corner of the scanned area, and `scanned_size` its size if the file states one.

    `orientation` is the EXIF tag, which is never applied.
    """

    size: Size
    mpp: float | None
    is_pyramid: bool = False
    origin: tuple[int, int] = (0, 0)
    orientation: int = 1
    path: Path | None = None
    scanned_size: Size | None = None


def read_header(path: Path) -> Header:
    if pyramid := open_pyramid(path):
        return Header(pyramid.sizes[0], pyramid.mpp, pyramid.is_tiled, pyramid.origin, 1, path, pyramid.scanned_size)
    with open_image(path) as image:
        dpi = float(image.info.get("dpi", (0, 0))[0])
        mpp = round(25_400 / dpi, 6) if dpi > 1 else None
        if image.format == "TIFF":
            with tifffile.TiffFile(path) as tiff:
                mpp = stated_mpp(tiff, tiff.pages.first)
        # A PNG's own getexif would decode all its pixels.
        orientation = image.info.get("orientation") or Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return Header(Size(*image.size), mpp, orientation=orientation, path=path)


def is_valid_mpp(mpp: float | None) -> bool:
    return mpp is not None and MPP_RANGE[0] <= mpp <= MPP_RANGE[1]


def contradict(mpp: float | None, other: float | None) -> bool:
    """Whether two valid pixel sizes differ by more than rounding, as from 0.243 to 0.25 µm."""
    if mpp is None or other is None:
        return False
    return is_valid_mpp(mpp) and is_valid_mpp(other) and not math.isclose(mpp, other, rel_tol=0.03)


def checked_mpp(path: Path, mpp: float | None, where: str) -> float:
    """`where` tells the user how to give a pixel size."""
    if mpp is None or not is_valid_mpp(mpp):
        found = "no pixel size" if mpp is None else f"a pixel size of {mpp:g} µm, which no scanner gives"
        raise UserError(f"{path} has {found}. Give its µm per pixel {where}.")
    return mpp
