"""Image files, decoded whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from histobench.errors import UserError

MAX_PIXELS = 500_000_000
Image.MAX_IMAGE_PIXELS = None  # Pillow's limit is below real regions; ours is checked on opening


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open a file with Pillow. Whatever goes wrong with it inside the block is a UserError that names it."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UserError(
                    f"{path} has {image.width} × {image.height} px, over the limit of {MAX_PIXELS // 10**6} Mpx "
                    "for an image. Save it as a tiled TIFF."
                )
            if image.format == "TIFF":
                _keep_as_stored(image)
            yield image
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{path} cannot be read as an image ({error}). Export it again as PNG or TIFF.") from error


def _keep_as_stored(tiff: Any) -> None:
    """Pillow turns a TIFF by its orientation tag, though no other format."""
    tiff.info["orientation"] = tiff.getexif().pop(ExifTags.Base.Orientation, 1)
    tiff.tag_v2.pop(ExifTags.Base.Orientation, None)
    tiff._size = tiff._tile_size


def read_rgb(path: Path) -> np.ndarray:
    """(height, width, 3) uint8, as stored, without EXIF rotation. Transparent is white, and 16 bits are scaled."""
    with open_image(path) as image:
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        elif image.mode in ("I", "F"):
            raise UserError(f"{path} holds 32-bit or signed values, whose white is unknown. Save it as 8-bit RGB.")
        elif image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
