"""The cells of one image, and the fields in which all of them were annotated."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from histobench.api import BETWEEN, IGNORE, UNSCORED, Annotation, Box, Cells
from histobench.labels.polygons import Polygons, refuse_if_mostly_outside, skipped_notes
from histobench.labels.reading import AnnotationSource
from histobench.labels.shapes import Shape, polygons_of
from histobench.tasks.cells.discs import Discs

DOUBLED_UM = 1.0
EDGE_PX = 1e-4
"""A cell on the image's right or bottom edge is moved in by this, so that a pixel holds it."""


class CellAnnotation(Annotation):
    """On the slide's own grid. Without `fields`, a shapely area, the whole image is one.

    As a map, a field is BETWEEN, with a disc of its class on each cell.
    """

    def __init__(self, source: AnnotationSource, cells: Cells, fields: Any | None, skipped: Counter[str]) -> None:
        super().__init__(source.path, source.slide.size, source.classes)
        (x, y), (width, height) = cells.centres.T, self.size
        is_inside = (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
        outside = len(cells) - int(is_inside.sum())
        refuse_if_mostly_outside(self, outside, len(cells), "cells")
        cells = Cells(cells.centres.clip(max=np.subtract(self.size, EDGE_PX)), cells.scores, cells.outlines)
        order = np.lexsort([cells.labels, *cells.centres.T])  # whatever the file's order
        self._cells = cells.only(order[is_inside[order]])
        self._skipped = skipped + Counter({"outside the image": outside})
        self.fields = shapely.box(0, 0, *self.size) if fields is None else fields
        self.mpp = source.slide.mpp or 1.0
        shapely.prepare(self.fields)

    @property
    def notes(self) -> list[str]:
        from scipy.spatial import KDTree

        notes = skipped_notes(self._skipped)
        if doubled := len(KDTree(self._cells.centres).query_pairs(DOUBLED_UM / self.mpp)):
            notes.append(f"Cells that are marked twice, within {DOUBLED_UM:g} µm, count twice: {doubled} of them.")
        return notes

    @property
    def cells(self) -> Cells:
        return self._cells

    def holds(self, points: np.ndarray) -> np.ndarray:
        return shapely.intersects_xy(self.fields, points.round(6))

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        between = np.full((len(rows), len(columns)), BETWEEN, np.uint8)
        labels = self._discs.painted(between, self._marks, rows + 0.5, columns + 0.5)
        return np.where(self._field_map.labels_at(rows, columns) == IGNORE, np.uint8(IGNORE), labels)

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        numbers = np.arange(1, len(self._cells) + 1, dtype=np.int32)
        return self._discs.painted(np.zeros((len(rows), len(columns)), np.int32), numbers, rows + 0.5, columns + 0.5)

    def _blocks(self) -> Iterable[Box]:
        return self._field_map.boxes

    @cached_property
    def _discs(self) -> Discs:
        return Discs(self._cells.centres, self.size, self.mpp)

    @cached_property
    def _marks(self) -> np.ndarray:
        return np.minimum(self._cells.labels, UNSCORED)

    @cached_property
    def _field_map(self) -> Polygons:
        shapes = [Shape(self.classes.target, (polygon,)) for polygon in polygons_of(self.fields)]
        return Polygons(self.path, self.size, self.classes, shapes, Counter(), (0, 0), None)
