"""Rectangles of pixels, and how one grid of pixels lies on another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np


class Size(NamedTuple):
    width: int
    height: int

    @classmethod
    def of(cls, array: np.ndarray) -> "Size":
        return cls(array.shape[1], array.shape[0])

    @property
    def area(self) -> int:
        return self.width * self.height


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

    @property
    def area(self) -> int:
        return self.width * self.height

    def grown(self, margin_px: int) -> "Box":
        return Box(self.x - margin_px, self.y - margin_px, self.width + 2 * margin_px, self.height + 2 * margin_px)

    def clipped(self, other: "Box") -> "Box":
        """The part that lies in `other`; it has no area where they do not meet."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, max(0, right - x), max(0, bottom - y))

    def scaled(self, grid: Size, to: Size) -> "Box":
        """The smallest box of `to` that covers this box of `grid`, where both span the same slide."""
        x, y = self.x * to.width // grid.width, self.y * to.height // grid.height
        right = -(-(self.x + self.width) * to.width // grid.width)
        bottom = -(-(self.y + self.height) * to.height // grid.height)
        return Box(x, y, right - x, bottom - y)

    def aligned(self, step_px: int) -> "Box":
        """The smallest box around it whose corners are multiples of the step."""
        x, y = self.x - self.x % step_px, self.y - self.y % step_px
        right, bottom = self.x + self.width, self.y + self.height
        return Box(x, y, rounded_up(right, step_px) - x, rounded_up(bottom, step_px) - y)

    @classmethod
    def around(cls, boxes: Sequence["Box"]) -> "Box":
        x, y = min(box.x for box in boxes), min(box.y for box in boxes)
        return cls(x, y, max(box.x + box.width for box in boxes) - x, max(box.y + box.height for box in boxes) - y)

    def shrunk_to(self, wanted: Sequence["Box"]) -> "Box | None":
        """The smallest part of it that holds all that it has of the wanted boxes, if it has any."""
        parts = [part for box in wanted if (part := box.clipped(self)).area]
        return Box.around(parts) if parts else None

    def within(self, other: "Box") -> "Box":
        """The same rectangle, counted from the corner of `other`."""
        return Box(self.x - other.x, self.y - other.y, self.width, self.height)

    def tiles(self, side_px: int) -> Iterator["Box"]:
        """Cover the box row by row. The last tiles of each row and column are cut to fit."""
        for y in range(self.y, self.y + self.height, side_px):
            for x in range(self.x, self.x + self.width, side_px):
                yield Box(x, y, side_px, side_px).clipped(self)


def rounded_up(length: int, step: int) -> int:
    return length + -length % step


def nearest(box: Box, grid: Size, source: Size) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of `source` under the pixel centres of a box of `grid`, where both span the same slide."""
    rows, columns = np.arange(box.y, box.y + box.height), np.arange(box.x, box.x + box.width)
    return (2 * rows + 1) * source.height // (2 * grid.height), (2 * columns + 1) * source.width // (2 * grid.width)


def pick(array: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A copy of `array[rows][:, columns]`, for rows and columns as `nearest` gives them."""
    part = array[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    if part.shape[:2] == (len(rows), len(columns)):
        return part.copy()
    if len(rows) > len(part):
        return part.take(columns - columns[0], axis=1).take(rows - rows[0], axis=0)
    return part[rows - rows[0]].take(columns - columns[0], axis=1)


def read_tiles(tile: Callable[[int, int], np.ndarray], size: Size, box: Box) -> np.ndarray:
    """The RGB of a box, from `tile(row, column)`, which gives tiles of `size`."""
    rgb = np.empty((box.height, box.width, 3), np.uint8)
    for row in range(box.y // size.height, (box.y + box.height - 1) // size.height + 1):
        for column in range(box.x // size.width, (box.x + box.width - 1) // size.width + 1):
            whole = Box(column * size.width, row * size.height, *size)
            part = whole.clipped(box)
            rgb[part.within(box).slices] = tile(row, column)[part.within(whole).slices]
    return rgb


def read_mirrored(read: Callable[[Box], np.ndarray], box: Box, size: Size) -> np.ndarray:
    """Read any box through `read`, which serves those inside `size`. Beyond its edges, the slide is mirrored."""
    core = box.clipped(Box(0, 0, *size)).within(box)
    if core == Box(0, 0, box.width, box.height):
        return read(box)
    rows, columns = _folded(box.y, box.height, size.height), _folded(box.x, box.width, size.width)
    top, left = int(rows.min()), int(columns.min())
    inside = read(Box(left, top, int(columns.max()) - left + 1, int(rows.max()) - top + 1))
    if inside.shape[:2] != (core.height, core.width):
        return inside.take(rows - top, axis=0).take(columns - left, axis=1)
    rims = core.y, box.height - core.height - core.y, core.x, box.width - core.width - core.x
    return cv2.copyMakeBorder(inside, *rims, cv2.BORDER_REFLECT)  # the same, ten times as fast


def read_padded(read: Callable[[Box], np.ndarray], box: Box, size: Size, fill: np.integer) -> np.ndarray:
    """Read any box of labels through `read`, which serves those inside `size`. Beyond its edges is `fill`."""
    inside = box.clipped(Box(0, 0, *size))
    if inside == box:
        return read(box)
    labels = np.full((box.height, box.width), fill)
    if inside.area:
        labels[inside.within(box).slices] = read(inside)
    return labels


def _folded(start: int, count: int, length: int) -> np.ndarray:
    positions = np.arange(start, start + count) % (2 * length)
    return np.minimum(positions, 2 * length - 1 - positions)
