"""The cells that a method found on a slide."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from histobench.api import BETWEEN, Box, Cells, Classes, Method, Setup, Size, UserError
from histobench.api.answers import Answer
from histobench.labels import Piece, Prediction
from histobench.tasks.cells.discs import Discs
from histobench.tasks.rules import WhereItCounts

NO_MAP = np.zeros((0, 0), np.uint8)


class CellPrediction(Prediction):
    """Over a slide that has `size` at `mpp`. As a map, it has a disc on each cell."""

    def __init__(self, size: Size, mpp: float, cells: Cells) -> None:
        super().__init__(size)
        self.mpp, self._parts = mpp, [cells]

    def add(self, piece: Piece) -> None:
        assert piece.cells is not None
        self._parts.append(piece.cells)

    @cached_property
    def cells(self) -> Cells:
        """Once all pieces are in. Their order is not that of the blocks."""
        cells = Cells.joined(self._parts)
        self._parts = []
        return cells.only(np.lexsort([cells.labels, *cells.centres.round(4).T]))

    def with_cells(self, cells: Cells) -> "CellPrediction":
        other = CellPrediction(self.size, self.mpp, cells)
        other.regions = self.regions
        return other

    def renamed(self, known: Classes, wanted: Classes) -> "CellPrediction":
        return self.with_cells(self.cells.renamed(known.names, wanted.names))

    def labels(self, box: Box, grid: Size) -> np.ndarray:
        return self._discs.read(self.cells.labels, box, grid, BETWEEN)

    def scores(self, box: Box, grid: Size, function: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        return function(self._discs.read(self.cells.own_scores, box, grid))

    @cached_property
    def _discs(self) -> Discs:
        return Discs(self.cells.centres, self.size, self.mpp)


def piece_of(answer: Answer, method: Method, core: Box, setup: Setup, counts: WhereItCounts) -> Piece:
    """A cell belongs to the one block whose core holds its centre."""
    covered, given = answer
    if not isinstance(given, Cells):
        raise UserError(f"{type(method).__name__}.predict returned a {type(given).__name__}. Return Cells.")
    if fault := _fault(given, len(setup.classes.names)):
        raise UserError(f"{type(method).__name__}.predict {fault}")
    own = Cells(given.centres.astype(float), given.scores.astype(float).clip(max=1), given.outlines)
    cells = own.inside(core.within(covered)).decided(method.threshold, method.class_weights)
    columns, rows = (np.floor(cells.centres).astype(int) - (core.x - covered.x, core.y - covered.y)).T
    cells = cells.only(counts(core, 1)[rows, columns]).moved((covered.x, covered.y))
    return Piece(core, 1, NO_MAP, None, cells=cells)


def _fault(cells: Cells, classes: int) -> str | None:
    shapes = np.shape(cells.centres), np.shape(cells.scores)
    if shapes != ((len(cells), 2), (len(cells), classes)):
        return f"returned Cells of the shapes {shapes}. Give (n, 2) centres, and (n, {classes}) scores."
    if cells.outlines is not None and np.shape(cells.outlines) != (len(cells),):
        return "returned Cells with too few or too many outlines. Give an array with one for each cell, or None."
    if not (np.isfinite(cells.centres).all() and ((cells.scores >= 0) & (cells.scores <= 1 + 1e-3)).all()):
        return "returned Cells with NaN, or with scores beyond 0 to 1. Return probabilities, not logits."
    return None
