"""Cells drawn as discs, wherever a map of them is needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histobench.api import Box, Size
from histobench.labels.annotation import span

RADIUS_UM = 2.5


@dataclass(frozen=True)
class Discs:
    """`centres` are (n, 2) on a slide of `size`, whose pixels are `mpp` µm."""

    centres: np.ndarray
    size: Size
    mpp: float

    def read(self, values: np.ndarray, box: Box, grid: Size, rest: int = 0) -> np.ndarray:
        """A box of any grid, with each cell's value on its disc."""
        ys = (np.arange(box.y, box.y + box.height) + 0.5) * self.size.height / grid.height
        xs = (np.arange(box.x, box.x + box.width) + 0.5) * self.size.width / grid.width
        return self.painted(np.full((box.height, box.width), rest, values.dtype), values, ys, xs)

    def painted(self, painted: np.ndarray, values: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
        """`painted` has a point at each of the ascending `ys` and `xs`."""
        from histobench.labels.painting import paint_discs  # numba is slow to import

        radius_px = RADIUS_UM / self.mpp
        order, downwards = self._by_row
        near = order[span(downwards, ys[0] - radius_px, ys[-1] + radius_px)]
        paint_discs(painted, ys, xs, self.centres[near], radius_px, values[near])
        return painted

    @cached_property
    def _by_row(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.lexsort(self.centres.T)
        return order, self.centres[order, 1]
