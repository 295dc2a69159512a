"""Image files, decoded whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from histobench.errors import UserError
from histobench.slides.depths import eight_bits, spare_bits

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
    except (OSError, RuntimeError, SyntaxError, ValueError) as error:
        raise UserError(f"{path} cannot be read as an image ({error}). Export it again as PNG or TIFF.") from error


def _keep_as_stored(tiff: Any) -> None:
    """Pillow turns a TIFF by its orientation tag, though no other format."""
    tiff.info["orientation"] = tiff.getexif().pop(ExifTags.Base.Orientation, 1)
    tiff.tag_v2.pop(ExifTags.Base.Orientation, None)
    tiff._size = tiff._tile_size


def decode_image(path: Path) -> np.ndarray:
    """(height, width, 3) uint8."""
    with open_image(path) as image:
        if (deep := sixteen_bits(path, image)) is not None:
            colours = deep[..., :3] if deep.shape[2] > 2 else deep[..., :1]  # without the opacity
            spare = spare_bits(colours[:, :: 1 + deep.shape[1] // 512])
            image = Image.fromarray(eight_bits(deep if deep.shape[2] > 1 else deep[..., 0], spare))
        elif image.mode in ("I", "F"):
            raise UserError(
                f"{path} holds 32-bit or signed values, so the value of white is unknown. Save it as 8-bit RGB."
            )
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def sixteen_bits(path: Path, image: Any) -> np.ndarray | None:
    """(height, width, channels) uint16, if the image is so deep. Of colours, Pillow keeps only the high bytes."""
    if image.mode.startswith("I;16"):
        return np.atleast_3d(np.asarray(image))
    if image.format == "PNG" and any(";16" in str(tile[3]) for tile in image.tile):
        return imagecodecs.png_decode(path.read_bytes())
    return None
