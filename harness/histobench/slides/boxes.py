"""Rectangles of pixels, and how one grid of pixels lies on another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Size(NamedTuple):
    width: int
    height: int


@dataclass(frozen=True)
class Box:
    """A rectangle of pixels, counted from the slide's top left corner. It may reach outside the slide."""

    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def grown(self, margin_px: int) -> "Box":
        return Box(self.x - margin_px, self.y - margin_px, self.width + 2 * margin_px, self.height + 2 * margin_px)

    def clipped(self, other: "Box") -> "Box":
        """The part that lies in `other`; it has no area where they do not meet."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, max(0, right - x), max(0, bottom - y))

    def within(self, other: "Box") -> "Box":
        """The same rectangle, counted from the corner of `other`."""
        return Box(self.x - other.x, self.y - other.y, self.width, self.height)

    def tiles(self, side_px: int) -> Iterator["Box"]:
        """Cover the box row by row. The last tiles of each row and column are cut to fit."""
        for y in range(self.y, self.y + self.height, side_px):
            for x in range(self.x, self.x + self.width, side_px):
                yield Box(x, y, side_px, side_px).clipped(self)


def nearest(box: Box, grid: Size, source: Size) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of `source` under the pixel centres of a box of `grid`, where both span the same slide."""
    rows, columns = np.arange(box.y, box.y + box.height), np.arange(box.x, box.x + box.width)
    return (2 * rows + 1) * source.height // (2 * grid.height), (2 * columns + 1) * source.width // (2 * grid.width)


def read_mirrored(read: Callable[[Box], np.ndarray], box: Box, size: Size) -> np.ndarray:
    """Read any box through `read`, which serves those inside `size`. Beyond its edges, the slide is mirrored."""
    if box.clipped(Box(0, 0, *size)) == box:
        return read(box)
    rows, columns = _folded(box.y, box.height, size.height), _folded(box.x, box.width, size.width)
    top, left = int(rows.min()), int(columns.min())
    inside = read(Box(left, top, int(columns.max()) - left + 1, int(rows.max()) - top + 1))
    return inside.take(rows - top, axis=0).take(columns - left, axis=1)


def read_padded(read: Callable[[Box], np.ndarray], box: Box, size: Size, fill: int) -> np.ndarray:
    """Read any box of uint8 labels through `read`, which serves those inside `size`. Beyond its edges is `fill`."""
    inside = box.clipped(Box(0, 0, *size))
    labels = np.full((box.height, box.width), fill, np.uint8)
    if inside.width and inside.height:
        labels[inside.within(box).slices] = read(inside)
    return labels


def _folded(start: int, count: int, length: int) -> np.ndarray:
    positions = np.arange(start, start + count) % (2 * length)
    return np.minimum(positions, 2 * length - 1 - positions)
