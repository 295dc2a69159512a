"""What a method made of a slide."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from histobench.labels.annotation import span
from histobench.labels.cells import Cells
from histobench.labels.classes import IGNORE, Classes
from histobench.labels.nuclei import Nuclei, connected_groups
from histobench.slides import Box, PixelCache, Size, nearest, pick


@dataclass(frozen=True)
class Piece:
    """One block's labels and target scores, over a `box` that is counted in cells of `cell_px`.

    With `nuclei`, which are those that begin in the block's core, the box reaches into the neighbouring blocks.
    With `is_cut` it does not, and nuclei that touch across its edge are one.
    """

    box: Box
    cell_px: int
    labels: np.ndarray
    scores: np.ndarray | None
    nuclei: Nuclei | None = None
    is_cut: bool = False
    cells: Cells | None = None
    """Those whose centres lie in the box, in the slide's pixels at the method's resolution. They need no maps."""


class Regions(NamedTuple):
    """The regions in which objects are counted, and the names of their labels."""

    prediction: "Prediction"
    names: tuple[str, ...]

    def read(self, box: Box, grid: Size) -> np.ndarray:
        """Where there is no region, the label is the number of the names."""
        return np.minimum(self.prediction.labels(box, grid), len(self.names))


class Mosaic:
    """A large grid that is put together from parts. It is 0 outside them, and the larger value where they overlap."""

    def __init__(self, dtype: type, memory_bytes: int | None = None) -> None:
        self._dtype, self._memory_bytes = dtype, memory_bytes
        self._parts: list[PixelCache] = []
        self._corners = np.zeros((0, 4), int)

    def add(self, box: Box, values: np.ndarray) -> None:
        if values.dtype == np.float64:  # scores near 1 would tie in float32
            self._dtype = np.float64
        self._parts.append(PixelCache(np.ascontiguousarray(values, self._dtype), self._memory_bytes))
        self._corners = np.vstack([self._corners, [box.x, box.y, box.x + box.width, box.y + box.height]])

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values: np.ndarray = np.zeros((len(rows), len(columns)), self._dtype)
        left, top, right, bottom = self._corners.T
        is_near = (left <= columns[-1]) & (right > columns[0]) & (top <= rows[-1]) & (bottom > rows[0])
        for index in np.flatnonzero(is_near):
            down, across = span(rows, top[index], bottom[index]), span(columns, left[index], right[index])
            if (there := values[down, across]).size:
                part = pick(self._parts[index].view(), rows[down] - top[index], columns[across] - left[index])
                np.maximum(there, part, out=there)
        return values


class Prediction:
    """Over a slide that has `size` at the method's resolution. It is read on any grid, by the pixels' centres.

    What no piece gave a class has the label `rest`. `memory_bytes` is as for `PixelCache`.
    """

    def __init__(self, size: Size, rest: int = IGNORE, memory_bytes: int | None = None) -> None:
        self.size, self.cell_px = size, 1
        self._labels = Mosaic(np.uint8, memory_bytes)
        self._scores = Mosaic(np.float32, memory_bytes)
        self._nuclei = Mosaic(np.int32, memory_bytes)
        self._table = np.array([rest, *range(IGNORE)], np.uint8)  # labels are stored plus 1, so that IGNORE is 0
        self.nucleus_scores = np.zeros(0, np.float32)
        self._cut_cells: list[np.ndarray] = []
        self._touching = [np.zeros((2, 0), np.int32)]
        self._joined: np.ndarray | None = None
        self.regions: Regions | None = None

    @classmethod
    def of(cls, labels: np.ndarray, scores: np.ndarray | None) -> Self:
        prediction = cls(Size.of(labels))
        prediction.add(Piece(Box(0, 0, *prediction.size), 1, labels, scores))
        return prediction

    def add(self, piece: Piece) -> None:
        self.cell_px = piece.cell_px
        self._labels.add(piece.box, piece.labels.astype(np.uint8) + np.uint8(1))
        if piece.scores is not None:
            self._scores.add(piece.box, piece.scores)
        if piece.nuclei:
            ids = (piece.nuclei.ids + len(self.nucleus_scores)) * (piece.nuclei.ids > 0)
            if piece.is_cut:
                self._touching += self._across_edges(piece.box, ids)
                self._cut_cells.append(np.bincount(piece.nuclei.ids.ravel())[1:])
            self._nuclei.add(piece.box, ids)
            self.nucleus_scores = np.append(self.nucleus_scores, piece.nuclei.scores)

    def add_regions(self, regions: "Prediction", classes: Classes, predicted: Sequence[str]) -> None:
        """Those of the method's model of regions, of whose classes it predicts some."""
        wanted = Classes(tuple(predicted), classes.target, {})
        self.regions = Regions(regions.renamed(classes, wanted), wanted.names)

    def join_nuclei(self) -> None:
        """Once all pieces are in, make one nucleus of the parts that their edges have cut apart."""
        if not self._cut_cells:
            return
        self._joined = connected_groups(len(self.nucleus_scores) + 1, *np.hstack(self._touching))  # 0 stays 0
        cells = np.concatenate(self._cut_cells)
        owners = self._joined[1:] - 1
        means = np.bincount(owners, self.nucleus_scores * cells) / np.bincount(owners, cells)
        self.nucleus_scores = means.astype(np.float32)

    def _across_edges(self, box: Box, ids: np.ndarray) -> list[np.ndarray]:
        """(2, n) for the top and the left edge: the numbers that meet there. Blocks come row by row."""
        rows, columns = np.arange(box.y, box.y + box.height), np.arange(box.x, box.x + box.width)
        above, left = self._nuclei.at(rows[:1] - 1, columns)[0], self._nuclei.at(rows, columns[:1] - 1)[:, 0]
        edges = np.stack([above, ids[0]]), np.stack([left, ids[:, 0]])
        return [pairs[:, pairs.all(axis=0)] for pairs in edges]

    def _nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        ids = self._nuclei.at(rows, columns)
        return ids if self._joined is None else self._joined[ids]

    def _scores_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if self._joined is None:
            return self._scores.at(rows, columns)
        return np.append(np.float32(0), self.nucleus_scores)[self._nuclei_at(rows, columns)]

    def renamed(self, known: Classes, wanted: Classes) -> "Prediction":
        """With the labels of other classes, which meet the known ones by name. One that is not wanted is IGNORE."""
        table = np.full(256, IGNORE, np.uint8)
        for label, name in enumerate(known.names):
            if name in wanted.names:
                table[label] = wanted.names.index(name)
        other = copy.copy(self)
        other._table = table[self._table]
        return other

    def places(self, box: Box, grid: Size) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the cells under a box's pixels."""
        rows, columns = nearest(box, grid, self.size)
        return rows // self.cell_px, columns // self.cell_px

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return cv2.LUT(self._labels.at(rows, columns), self._table)

    def values_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The labels plus 1, so that IGNORE is 0."""
        return cv2.LUT(self._labels.at(rows, columns), self._table + np.uint8(1))

    def values(self, box: Box, grid: Size) -> np.ndarray:
        return self._spread(self.values_at, box, grid)

    def labels(self, box: Box, grid: Size) -> np.ndarray:
        return self._spread(self.labels_at, box, grid)

    def nuclei(self, box: Box, grid: Size) -> np.ndarray:
        return self._spread(self._nuclei_at, box, grid)

    def scores(self, box: Box, grid: Size, function: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """An elementwise `function` is applied to the cells, which are often far fewer than the pixels."""
        return self._spread(lambda rows, columns: function(self._scores_at(rows, columns)), box, grid)

    def score_bytes(self, box: Box, grid: Size) -> np.ndarray:
        """The scores from 0 to 255."""
        return self.scores(box, grid, lambda scores: np.rint(255 * scores).astype(np.uint8))

    def _spread(self, read: Callable[[np.ndarray, np.ndarray], np.ndarray], box: Box, grid: Size) -> np.ndarray:
        rows, columns = self.places(box, grid)
        rows, down = np.unique(rows, return_inverse=True)
        columns, across = np.unique(columns, return_inverse=True)
        return pick(read(rows, columns), down, across)
