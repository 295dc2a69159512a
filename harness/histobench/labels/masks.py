"""Annotations that are images."""

from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from threading import Lock

import numpy as np
from PIL import Image, ImageSequence

from histobench.errors import UserError
from histobench.labels.annotation import Annotation, span
from histobench.labels.classes import IGNORE, INSTANCES, Classes
from histobench.labels.codes import labels_of, values_of, with_legend
from histobench.labels.nuclei import components
from histobench.slides import Kept, Size, TiffPyramid, open_image, open_tiled, pick
from histobench.slides.tiffs import JPEG

DESCRIPTION_TAG = 270
WHOLE_PIXELS = 50_000_000
"""A tiled mask with more is read tile by tile."""


class Mask(Annotation):
    """Decoded whole, once."""

    def __init__(self, path: Path, size: Size, classes: Classes) -> None:
        super().__init__(path, size, classes)
        self._lock = Lock()

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        with self._lock:
            labels = self._labels
        return pick(labels.view(), rows, columns)

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        with self._lock:
            nuclei = self._nuclei
        return pick(nuclei.view(), rows, columns)

    @cached_property
    def _labels(self) -> Kept:
        with open_image(self.path) as image:
            lossy = image.format in ("JPEG", "MPO") or image.info.get("compression") == "jpeg"
            classes = with_legend(str(getattr(image, "tag_v2", {}).get(DESCRIPTION_TAG)), self.classes)
            return Kept(labels_of(self.path, values_of(self.path, image, classes), classes, lossy))

    @cached_property
    def _nuclei(self) -> Kept:
        with open_image(self.path) as image:
            values = values_of(self.path, image, self.classes).pixels.astype(np.int32)
        marked = (values + 1) * (self._labels.view() == self.classes.target_index)
        return Kept(marked if INSTANCES in self.classes.codes else components(marked))


class TiledMask(Annotation):
    """As large as a whole slide."""

    def __init__(self, tiff: TiffPyramid, classes: Classes) -> None:
        super().__init__(tiff.path, tiff.sizes[0], classes)
        self._tiff, self._own_classes = tiff, with_legend(tiff.first.description, classes)
        self._tile = lru_cache(maxsize=32)(self._decoded)

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        width, height = self._tiff.tile_sizes[0]
        labels = np.empty((len(rows), len(columns)), np.uint8)
        for y in np.unique(rows - rows % height).tolist():
            for x in np.unique(columns - columns % width).tolist():
                down, across = span(rows, y, y + height), span(columns, x, x + width)
                labels[down, across] = pick(self._tile(y // height, x // width), rows[down] - y, columns[across] - x)
        return labels

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        raise UserError(
            f"{self.path} is over the limit of {WHOLE_PIXELS // 10**6} Mpx for a tiled mask of nuclei. Use polygons."
        )

    def _decoded(self, row: int, column: int) -> np.ndarray:
        (width, height), page = self._tiff.tile_sizes[0], self._tiff.first
        values = self._tiff.values(0, row, column)
        if values is None:
            return np.full((height, width), self._own_classes.codes.get(0, IGNORE), np.uint8)
        values = values[: self.size.height - row * height, : self.size.width - column * width]
        is_grey = values.shape[2] == 1 or values.itemsize > 1
        image = Image.fromarray(
            values[..., 0].astype(np.float32 if values.itemsize > 2 else values.dtype) if is_grey else values
        )
        if page.colormap is not None:
            image.putpalette((page.colormap.T >> 8).astype(np.uint8).tobytes())
        return labels_of(
            self.path, values_of(self.path, image, self._own_classes), self._own_classes, page.compression == JPEG
        )


def open_mask(path: Path, slide_size: Size, classes: Classes) -> Annotation:
    """A mask of the slide's size, or one that is uniformly scaled."""
    mask: Annotation
    if tiff := large_tiled(path):
        mask = TiledMask(tiff, classes)
    else:
        with open_image(path) as image:
            mask = Mask(path, Size(*image.size), classes)
            if [page.size for page in islice(ImageSequence.Iterator(image), 1, 2)] == [mask.size]:
                raise UserError(f"{path} has several pages. Save the mask as one, with a class code in each pixel.")
    small, large = sorted([mask.size, slide_size])
    # Each side of a scaled mask was rounded by up to a pixel, so it allows a range of scales. The two must meet.
    lowest = max((few - 1) / many for few, many in zip(small, large, strict=True))
    highest = min((few + 1) / many for few, many in zip(small, large, strict=True))
    if mask.size != slide_size and (lowest >= highest or highest >= 1):
        raise UserError(
            f"{path} has {mask.size.width} × {mask.size.height} px, but its image has {slide_size.width} × "
            f"{slide_size.height}. A mask must have its image's size, or be scaled by one factor."
        )
    return mask


def large_tiled(path: Path) -> TiffPyramid | None:
    tiff = open_tiled(path)
    return tiff if tiff and tiff.sizes[0].width * tiff.sizes[0].height > WHOLE_PIXELS else None
