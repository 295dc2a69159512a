"""Annotations that are images."""

from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock

import numpy as np

from histobench.errors import UserError
from histobench.labels.annotation import Annotation, Placed, fill_from_tiles
from histobench.labels.classes import INSTANCES, Classes
from histobench.labels.codes import has_legend, labels_of, with_legend
from histobench.labels.nuclei import components
from histobench.labels.readers.mask_files import MaskFile
from histobench.slides import Header, PixelCache, Size, pick

WHOLE_PIXELS = 50_000_000
"""A tiled mask with more is read tile by tile."""
SAME_SHAPE = "A mask must have its image's size, or be scaled by one factor."


class Mask(Annotation):
    """Decoded whole, once."""

    def __init__(self, file: MaskFile, classes: Classes) -> None:
        super().__init__(file.path, file.size, classes)
        self._file = file
        self._own_classes = with_legend(file.description, classes)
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
    def _labels(self) -> PixelCache:
        return PixelCache(labels_of(self.path, self._file.whole(), self._own_classes, self._file.is_lossy))

    @cached_property
    def _nuclei(self) -> PixelCache:
        """Where most values have several separate patches, the values are classes and not the nuclei's numbers."""
        values = self._file.whole()
        found = np.array(list(values.counts()))
        numbers = found + 1 if found[0] >= 0 and found[-1] < 2**31 - 1 else np.arange(1, len(found) + 1)
        marked = values.mapped(numbers.astype(np.int32)) * (self._labels.view() == self.classes.target_index)
        patches = components(marked)
        if patches.max() > max(1000, np.count_nonzero(marked) / 3):
            raise UserError(
                f"{self.path} looks like scores or a photograph. Save a mask, with one value over each nucleus."
            )
        is_numbered = INSTANCES in self._own_classes.codes and patches.max() < 2 * np.count_nonzero(found)
        return PixelCache(marked if is_numbered else patches)


class TiledMask(Annotation):
    """As large as a whole slide."""

    def __init__(self, file: MaskFile, classes: Classes) -> None:
        super().__init__(file.path, file.size, classes)
        self._file, self._own_classes = file, with_legend(file.description, classes)
        self._tile = lru_cache(maxsize=32)(self._decoded)

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        assert self._file.tiff
        labels = np.empty((len(rows), len(columns)), np.uint8)
        return fill_from_tiles(labels, self._tile, self._file.tiff.tile_sizes[0], rows, columns)

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        raise UserError(
            f"{self.path} is over the limit of {WHOLE_PIXELS // 10**6} Mpx for a tiled mask of nuclei. Use polygons."
        )

    def _decoded(self, row: int, column: int) -> np.ndarray:
        return labels_of(self.path, self._file.tile(row, column), self._own_classes, self._file.is_lossy)


def open_mask(path: Path, slide: Header, classes: Classes, may_be_larger: bool, channel: int | None) -> Annotation:
    """A mask of the slide or of its scanned area, at their size or uniformly scaled."""
    has_colours = any(str(code).startswith("#") for code in classes.codes)
    has_numbers = any(isinstance(code, int) for code in classes.codes)
    file = MaskFile(path, has_colours and not has_numbers, channel)
    is_large = file.tiff and file.tiff.is_tiled and file.size.area > WHOLE_PIXELS
    mask = TiledMask(file, classes) if is_large else Mask(file, classes)
    sizes = both_sizes(path, mask.size, slide.size)
    if not may_be_larger and (mask.size.width > slide.size.width or mask.size.height > slide.size.height):
        raise UserError(f"{sizes} It may have been padded. Crop or resize it to the image's size.")
    scanned = slide.scanned_size or slide.size
    fits_slide = is_scaled(mask.size, slide.size)
    if mask.size == slide.size or (fits_slide and (scanned == slide.size or has_legend(file.description))):
        return mask
    if mask.size != scanned and not is_scaled(mask.size, scanned):
        if fits_slide:
            return mask
        raise UserError(f"{sizes} {SAME_SHAPE}")
    if mask.size != scanned and fits_slide:
        raise UserError(
            f"{sizes} It could show the whole slide, or its scanned area of {scanned.width} × {scanned.height} px. "
            "Export it at full resolution, or as polygons."
        )
    across, down = mask.size.width / scanned.width, mask.size.height / scanned.height
    corner = round(slide.origin[0] * across), round(slide.origin[1] * down)
    return Placed(mask, corner, Size(round(slide.size.width * across), round(slide.size.height * down)))


def both_sizes(path: Path, mask: Size, image: Size) -> str:
    return f"{path} has {mask.width} × {mask.height} px, but its image has {image.width} × {image.height}."


def is_scaled(one: Size, other: Size) -> bool:
    """Each side of a scaled mask was rounded by up to a pixel, so it allows a range of scales. The two must meet."""
    small, large = sorted([one, other])
    lowest = max((few - 1) / many for few, many in zip(small, large, strict=True))
    highest = min((few + 1) / many for few, many in zip(small, large, strict=True))
    return lowest < highest < 1
