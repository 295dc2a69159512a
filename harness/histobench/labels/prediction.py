"""What a method made of a slide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from histobench.labels.annotation import span
from histobench.labels.classes import IGNORE
from histobench.labels.nuclei import Nuclei
from histobench.slides import Box, PixelCache, Size, nearest, pick


@dataclass(frozen=True)
class Piece:
    """One block's labels and target scores, over a `box` that is counted in cells of `cell_px`.

    With `nuclei`, which are those that begin in the block's core, the box reaches into the neighbouring blocks.
    """

    box: Box
    cell_px: int
    labels: np.ndarray
    scores: np.ndarray | None
    nuclei: Nuclei | None = None


class Mosaic:
    """A large grid that is put together from parts. It is 0 outside them, and the larger value where they overlap."""

    def __init__(self, dtype: type) -> None:
        self._dtype = dtype
        self._parts: list[PixelCache] = []
        self._corners = np.zeros((0, 4), int)

    def add(self, box: Box, values: np.ndarray) -> None:
        self._dtype = np.float64 if values.dtype == np.float64 else self._dtype  # scores near 1 would tie in float32
        self._parts.append(PixelCache(np.ascontiguousarray(values, self._dtype)))
        self._corners = np.vstack([self._corners, [box.x, box.y, box.x + box.width, box.y + box.height]])

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values: np.ndarray = np.zeros((len(rows), len(columns)), self._dtype)
        left, top, right, bottom = self._corners.T
        for index in np.flatnonzero(
            (left <= columns[-1]) & (right > columns[0]) & (top <= rows[-1]) & (bottom > rows[0])
        ):
            down, across = span(rows, top[index], bottom[index]), span(columns, left[index], right[index])
            if (there := values[down, across]).size:
                part = pick(self._parts[index].view(), rows[down] - top[index], columns[across] - left[index])
                np.maximum(there, part, out=there)
        return values


class Prediction:
    """Over a slide that has `size` at the method's resolution. It is read on any grid, by the pixels' centres.

    What no piece gave a class has the label `rest`.
    """

    def __init__(self, size: Size, rest: int = IGNORE) -> None:
        self.size, self.cell_px = size, 1
        self._labels, self._scores, self._nuclei = Mosaic(np.uint8), Mosaic(np.float32), Mosaic(np.int32)
        self._table = np.array([rest, *range(IGNORE)], np.uint8)  # labels are stored plus 1, so that IGNORE is 0
        self.nucleus_scores = np.zeros(0, np.float32)

    @classmethod
    def of(cls, labels: np.ndarray, scores: np.ndarray | None) -> Self:
        prediction = cls(Size(*labels.shape[::-1]))
        prediction.add(Piece(Box(0, 0, *prediction.size), 1, labels, scores))
        return prediction

    def add(self, piece: Piece) -> None:
        self.cell_px = piece.cell_px
        self._labels.add(piece.box, piece.labels.astype(np.uint8) + np.uint8(1))
        if piece.scores is not None:
            self._scores.add(piece.box, piece.scores)
        if piece.nuclei:
            self._nuclei.add(piece.box, (piece.nuclei.ids + len(self.nucleus_scores)) * (piece.nuclei.ids > 0))
            self.nucleus_scores = np.append(self.nucleus_scores, piece.nuclei.scores)

    def relabel(self, table: np.ndarray) -> None:
        self._table = table[self._table]

    def cells(self, box: Box, grid: Size) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the cells under a box's pixels."""
        rows, columns = nearest(box, grid, self.size)
        return rows // self.cell_px, columns // self.cell_px

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._table[self._labels.at(rows, columns)]

    def labels(self, box: Box, grid: Size) -> np.ndarray:
        return self._spread(self.labels_at, box, grid)

    def nuclei(self, box: Box, grid: Size) -> np.ndarray:
        return self._spread(self._nuclei.at, box, grid)

    def scores(self, box: Box, grid: Size, function: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """An elementwise `function` is applied to the cells, which are often far fewer than the pixels."""
        return self._spread(lambda rows, columns: function(self._scores.at(rows, columns)), box, grid)

    def score_bytes(self, box: Box, grid: Size) -> np.ndarray:
        """The scores from 0 to 255."""
        return self.scores(box, grid, lambda scores: np.rint(255 * scores).astype(np.uint8))

    def _spread(self, read: Callable[[np.ndarray, np.ndarray], np.ndarray], box: Box, grid: Size) -> np.ndarray:
        (rows, down), (columns, across) = (np.unique(each, return_inverse=True) for each in self.cells(box, grid))
        return pick(read(rows, columns), down, across)
