"""The values in a mask's file: an image, a TIFF of any depth, NumPy's .npy or MATLAB's .mat."""

from collections import Counter
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from histobench.errors import SeveralChannels, UserError
from histobench.labels.classes import Code
from histobench.labels.codes import Values
from histobench.slides import Box, Size, open_image, open_tiff, sixteen_bits
from histobench.slides.images import MAX_PIXELS
from histobench.slides.pyramid import blamed_on
from histobench.slides.tiffs import JPEG

ARRAY_SUFFIXES = (".npy", ".mat")
PHOTOMETRIC_TAG, MIN_IS_WHITE = 262, 0


class MaskFile:
    """With `by_colour`, a palette gives its colours and not its indices. `channel` picks one of several planes."""

    def __init__(self, path: Path, by_colour: bool = False, channel: int | None = None) -> None:
        self.path, self._by_colour, self._channel = path, by_colour, channel
        self._is_array = path.suffix.lower() in ARRAY_SUFFIXES or channel is not None
        self.tiff = None if self._is_array else open_tiff(path)
        self.is_lossy = False
        self.description = ""
        if self.tiff:
            self.size, self.description = self.tiff.sizes[0], self.tiff.first.description
            self.is_lossy = self.tiff.first.compression == JPEG
            pages = self.tiff.page_count
        elif self._is_array:
            self.size, pages = Size.of(_array(path, channel)), 1
        else:
            with open_image(path) as image:
                self.size = Size(*image.size)
                pages = 1 if image.format == "TIFF" else getattr(image, "n_frames", 1)
                self.is_lossy = image.format in ("JPEG", "MPO") or image.info.get("compression") == "jpeg"
        if pages > 1:
            raise SeveralChannels(f"{path} has several pages. Save the mask as one, with a class code in each pixel.")

    def whole(self) -> Values:
        if self.tiff:
            rows, columns = self.tiff.grid(0)
            tiles = ([self._stored(row, column) for column in range(columns)] for row in range(rows))
            return self._of_tiff(np.concatenate([np.concatenate(row, axis=1) for row in tiles]))
        if self._is_array:
            return Values.of(self.path, _array(self.path, self._channel))
        with open_image(self.path) as image:
            return Values.of(self.path, self._of_image(image))

    def tile(self, row: int, column: int) -> Values:
        return self._of_tiff(self._stored(row, column))

    def codes(self) -> Counter[Code]:
        """With their numbers of pixels."""
        found = Counter[Code]()
        parts = (self.tile(*place) for place in np.ndindex(self.tiff.grid(0))) if self.tiff else [self.whole()]
        for values in parts:
            found.update({values.spellings(value)[0]: count for value, count in values.counts().items()})
        return found

    def _stored(self, row: int, column: int) -> np.ndarray:
        """A tile that was never written holds zeros."""
        assert self.tiff
        with blamed_on(self.path):
            values = self.tiff.values(0, row, column)
        width, height = self.tiff.tile_sizes[0]
        page = self.tiff.first
        box = Box(column * width, row * height, width, height).clipped(Box(0, 0, *self.size))
        return np.zeros((box.height, box.width, page.samplesperpixel), page.dtype) if values is None else values

    def _of_tiff(self, values: np.ndarray) -> Values:
        assert self.tiff
        if self._by_colour and (palette := self.tiff.first.colormap) is not None:
            values = (palette.T >> 8).astype(np.uint8)[values[..., 0]]
        return Values.of(self.path, values)

    def _of_image(self, image: Image.Image) -> np.ndarray:
        if (deep := sixteen_bits(self.path, image)) is not None:
            return deep
        if len(image.getbands()) > 1 or self._by_colour:
            return np.asarray(image.convert("RGB"))
        values = np.asarray(image.convert("L")) // 255 if image.mode == "1" else np.asarray(image)
        if image.mode in ("1", "L") and getattr(image, "tag_v2", {}).get(PHOTOMETRIC_TAG) == MIN_IS_WHITE:
            return values ^ np.uint8(1 if image.mode == "1" else 255)  # Pillow gives how it looks, not what it holds
        return values


def _array(path: Path, channel: int | None) -> np.ndarray:
    try:
        array = _stored_array(path)
    except UserError:
        raise
    except Exception as error:  # SciPy has errors of its own
        raise UserError(
            f"{path} cannot be read ({error}). Save one array of numbers: with numpy.save, or in MATLAB with -v7."
        ) from error
    array = array.squeeze() if array.ndim > 2 else array
    if array.ndim == 3 and channel is None:
        raise SeveralChannels(f"{path} holds an array of the shape {array.shape}. Save one code for each pixel.")
    if channel is not None:
        planes = np.moveaxis(array, np.argmin(array.shape), 0) if array.ndim == 3 else array[None]
        if channel >= len(planes):
            raise UserError(f"{path} has no channel {channel}. It has {len(planes)}, and they count from 0.")
        array = planes[channel]
    if array.ndim != 2 or array.dtype.kind not in "buif" or not 0 < array.size <= MAX_PIXELS:
        raise UserError(
            f"{path} holds {array.dtype} of the shape {array.shape}. Save one code for each pixel, as rows by columns, "
            f"of up to {MAX_PIXELS // 10**6} Mpx."
        )
    return array


def _stored_array(path: Path) -> np.ndarray:
    match path.suffix.lower():
        case ".npy":
            return np.load(path, "r")
        case ".mat":
            return _matlab(path)
        case ".tif" | ".tiff":
            with tifffile.TiffFile(path) as tiff:
                if tiff.series[0].size > MAX_PIXELS:
                    raise UserError(f"{path} is over the limit of {MAX_PIXELS // 10**6} Mpx for all its channels.")
                return tiff.asarray() if len(tiff.series) == 1 else np.stack([each.asarray() for each in tiff.series])
    with open_image(path) as image:
        return np.asarray(image)


def _matlab(path: Path) -> np.ndarray:
    from scipy.io import loadmat, whosmat

    shapes = {name: shape for name, shape, _ in whosmat(path)}
    name = next(iter(shapes)) if len(shapes) == 1 else "inst_map"
    if name not in shapes:
        raise UserError(f"{path} holds {', '.join(shapes) or 'nothing'}. Save the mask alone, or name it inst_map.")
    return loadmat(path, variable_names=[name])[name]
