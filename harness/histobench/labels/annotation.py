"""What masks and polygons have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from histobench.labels.cells import Cells
from histobench.labels.classes import IGNORE, Classes
from histobench.slides import Box, Size, nearest, pick, read_padded

BLOCK_PX = 2048
TISSUE_PIXELS = 2**24


class Annotation(ABC):
    """The labels of one slide, on a grid of their own that spans the whole slide.

    On any other grid, a pixel takes the label under its centre.
    """

    def __init__(self, path: Path, size: Size, classes: Classes) -> None:
        self.path, self.size, self.classes = path, size, classes

    @abstractmethod
    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(rows, columns) uint8, for ascending indices of the annotation's own grid."""

    @abstractmethod
    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Likewise, int32: a number of its own for each object of the target, and 0 elsewhere."""

    @property
    def notes(self) -> list[str]:
        """What a user should know about how the file was read."""
        return []

    @property
    def cells(self) -> Cells:
        """On the task `cells`: all of them, in its own pixels, whether or not they count."""
        return Cells.none(len(self.classes.names))

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each of (n, 2) points, in its own pixels, lies where there are labels."""
        return values_at(self.read, points) != IGNORE

    @cached_property
    def labelled_px(self) -> int:
        return sum(int(np.count_nonzero(self.read(box) != IGNORE)) for box in self.boxes)

    def read(self, box: Box, grid: Size | None = None) -> np.ndarray:
        """(height, width) uint8 labels of a box of the annotation's own grid, or of another. Outside is IGNORE."""
        on = grid or self.size
        return read_padded(lambda inside: self.labels_at(*nearest(inside, on, self.size)), box, on, np.uint8(IGNORE))

    def nuclei(self, box: Box, grid: Size | None = None) -> np.ndarray:
        """As `read`, the int32 number of the nucleus at each pixel, or 0."""
        on = grid or self.size
        return read_padded(lambda inside: self.nuclei_at(*nearest(inside, on, self.size)), box, on, np.int32(0))

    @cached_property
    def boxes(self) -> list[Box]:
        """Boxes that do not overlap and hold every labelled pixel."""
        boxes = []
        for block in self._blocks():
            x, y, width, height = cv2.boundingRect((self.read(block) != IGNORE).view(np.uint8))
            if width:
                boxes.append(Box(block.x + x, block.y + y, width, height))
        return boxes

    def _blocks(self) -> Iterable[Box]:
        """Those that may hold a label."""
        return Box(0, 0, *self.size).tiles(BLOCK_PX)


class Restricted(Annotation):
    """Another annotation, of which only some boxes count."""

    def __init__(self, whole: Annotation, kept: Sequence[Box]) -> None:
        super().__init__(whole.path, whole.size, whole.classes)
        self._whole, self._kept = whole, kept

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.where(self._inside(rows, columns), self._whole.labels_at(rows, columns), np.uint8(IGNORE))

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._whole.nuclei_at(rows, columns) * self._inside(rows, columns)

    @property
    def cells(self) -> Cells:
        return self._whole.cells

    def holds(self, points: np.ndarray) -> np.ndarray:
        return super().holds(points) & self._whole.holds(points)

    def _inside(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        inside = np.zeros((len(rows), len(columns)), bool)
        for box in self._kept:
            inside[span(rows, box.y, box.y + box.height), span(columns, box.x, box.x + box.width)] = True
        return inside


class Placed(Annotation):
    """Another annotation, which covers only the part of this one's grid from `corner` on."""

    def __init__(self, part: Annotation, corner: tuple[int, int], size: Size) -> None:
        super().__init__(part.path, size, part.classes)
        self._part, self._box = part, Box(*corner, *part.size)

    @property
    def notes(self) -> list[str]:
        return ["Its mask covers the scanned area alone, and is placed there."]

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._padded(self._part.labels_at, rows, columns, np.uint8(IGNORE))

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._padded(self._part.nuclei_at, rows, columns, np.int32(0))

    def _blocks(self) -> Iterable[Box]:
        return (block for block in super()._blocks() if block.shrunk_to([self._box]))

    def _padded(
        self, read: Callable[..., np.ndarray], rows: np.ndarray, columns: np.ndarray, outside: np.integer
    ) -> np.ndarray:
        box = self._box
        values = np.full((len(rows), len(columns)), outside)
        down, across = span(rows, box.y, box.y + box.height), span(columns, box.x, box.x + box.width)
        if values[down, across].size:
            values[down, across] = read(rows[down] - box.y, columns[across] - box.x)
        return values


class Tissue(Annotation):
    """The first class wherever a coarse mask of the slide is true. Its grid is fine enough to sample areas on."""

    def __init__(self, path: Path, size: Size, classes: Classes, mask: np.ndarray) -> None:
        step = math.ceil(math.sqrt(size.area / TISSUE_PIXELS))
        super().__init__(path, Size(*(max(1, side // step) for side in size)), classes)
        self._labels = np.where(mask, np.uint8(0), np.uint8(IGNORE))
        self._rows, self._columns = nearest(Box(0, 0, *self.size), self.size, Size.of(mask))

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return pick(self._labels, self._rows[rows], self._columns[columns])

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.zeros((len(rows), len(columns)), np.int32)


def values_at(read: Callable[[Box], np.ndarray], points: np.ndarray) -> np.ndarray:
    """A uint8 map's value under each of (n, 2) points. Only the blocks that hold some are read."""
    if not len(points):
        return np.zeros(0, np.uint8)
    pixels = np.floor(points).astype(int)
    blocks = pixels // BLOCK_PX
    order = np.lexsort(blocks.T)
    block_starts = np.flatnonzero(np.diff(blocks[order], axis=0).any(axis=1)) + 1
    values = np.zeros(len(points), np.uint8)
    for own in np.split(order, block_starts):
        x, y = pixels[own].min(axis=0).tolist()
        columns, rows = (pixels[own] - (x, y)).T
        values[own] = read(Box(x, y, int(columns.max()) + 1, int(rows.max()) + 1))[rows, columns]
    return values


def fill_from_tiles(
    values: np.ndarray, tile: Callable[[int, int], np.ndarray | None], size: Size, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Give `values` those at ascending rows and columns. `tile(row, column)` is a tile of `size`, or None if empty."""
    for y in np.unique(rows - rows % size.height).tolist():
        for x in np.unique(columns - columns % size.width).tolist():
            down, across = span(rows, y, y + size.height), span(columns, x, x + size.width)
            if (found := tile(y // size.height, x // size.width)) is not None:
                values[down, across] = pick(found, rows[down] - y, columns[across] - x)
    return values


def span(positions: np.ndarray, start: float, end: float) -> slice:
    """Of ascending positions, those from `start` and before `end`."""
    return slice(int(positions.searchsorted(start)), int(positions.searchsorted(end)))
