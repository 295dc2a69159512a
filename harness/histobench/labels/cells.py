"""Cells as points with classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from histobench.labels.classes import IGNORE
from histobench.labels.nuclei import Nuclei
from histobench.slides import Box

BETWEEN, UNSCORED = IGNORE - 1, IGNORE - 2
"""In a map of cells: the label of a field between its cells, and that of a cell of no scored class."""
LEAST_SCORE = 1e-9


@dataclass(frozen=True)
class Cells:
    """`centres` is (n, 2): x and y in pixels, where the first pixel's middle is at 0.5.

    `scores` is (n, classes), from 0 to 1. A row's sum says how surely a cell is there, and its largest entry gives the
    cell's class. A row of zeros is a cell of no class. `outlines` are (n,) shapely areas, if the cells have any.
    """

    centres: np.ndarray
    scores: np.ndarray
    outlines: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        centres: np.ndarray,
        labels: np.ndarray,
        classes: int,
        scores: np.ndarray | float = 1.0,
        outlines: np.ndarray | None = None,
    ) -> Self:
        """From each cell's class index, or IGNORE, and its score for that class."""
        is_own = np.reshape(labels, (-1, 1)) == np.arange(classes)
        own_scores = np.maximum(np.reshape(scores, (-1, 1)), LEAST_SCORE)
        return cls(np.reshape(centres, (-1, 2)).astype(float), is_own * own_scores, outlines)

    @classmethod
    def none(cls, classes: int) -> Self:
        return cls(np.zeros((0, 2)), np.zeros((0, classes)), np.zeros(0, object))

    @classmethod
    def of_nuclei(cls, nuclei: Nuclei, scores: np.ndarray) -> Self:
        """With a row of `scores` for each nucleus. Their outlines follow the edges of their pixels."""
        from histobench.labels.writers.outlines import numbered_outlines  # it imports this module

        numbers, outlines = numbered_outlines(nuclei.ids)
        return cls(shapely.get_coordinates(shapely.centroid(outlines)), scores[numbers - 1], outlines)

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> Self:
        """Of one or more parts. They have outlines if every cell has one."""
        outlines = [part.outlines for part in parts if part.outlines is not None]
        has_outlines = sum(map(len, outlines)) == sum(map(len, parts))
        return cls(
            np.concatenate([part.centres for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([np.zeros(0, object), *outlines]) if has_outlines else None,
        )

    def __len__(self) -> int:
        return len(self.centres)

    @cached_property
    def labels(self) -> np.ndarray:
        """(n,) uint8 class indices, or IGNORE."""
        return np.where(self.scores.any(axis=1), self.scores.argmax(axis=1), IGNORE).astype(np.uint8)

    @property
    def own_scores(self) -> np.ndarray:
        """(n,): each cell's score for its own class."""
        return self.scores.max(axis=1)

    def only(self, kept: np.ndarray) -> Self:
        """`kept` is a mask, or indices."""
        outlines = None if self.outlines is None else self.outlines[kept]
        return replace(self, centres=self.centres[kept], scores=self.scores[kept], outlines=outlines)

    def inside(self, box: Box) -> Self:
        """Those whose centres lie in the box. Its right and bottom edges belong to its neighbours."""
        x, y = self.centres.T
        return self.only((box.x <= x) & (x < box.x + box.width) & (box.y <= y) & (y < box.y + box.height))

    def moved(self, by: Sequence[float] = (0, 0), scale: np.ndarray | float = 1.0) -> Self:
        """Shifted by x and y, and then scaled."""

        def move(points: np.ndarray) -> np.ndarray:
            return (points + by) * scale

        outlines = None if self.outlines is None else shapely.transform(self.outlines, move)
        return replace(self, centres=move(self.centres), outlines=outlines)

    def decided(self, threshold: float | None, weights: Sequence[float] | None = None) -> Self:
        """Those whose scores add up to the threshold. `weights` move each cell's sum between its classes."""
        sums = self.scores.sum(axis=1, keepdims=True)
        weighted = self.scores * (weights or 1)
        scores = weighted * (sums / weighted.sum(axis=1, keepdims=True).clip(LEAST_SCORE))
        return replace(self, scores=scores).only((sums[:, 0] > 0) & (sums[:, 0] >= (threshold or 0)))

    def renamed(self, known: Sequence[str], wanted: Sequence[str]) -> Self:
        """From one list of classes to another. The cells of a class that is not wanted are dropped."""
        table = np.equal.outer(known, wanted)
        kept = self.only(np.isin(self.labels, np.flatnonzero(table.any(axis=1))))
        return replace(kept, scores=kept.scores @ table)
