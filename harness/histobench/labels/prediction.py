"""What a method made of a slide."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from histobench.slides import Box, Size, nearest


@dataclass(frozen=True)
class Prediction:
    """Labels and target scores in cells of `cell_px`, over a slide that has `size` at the method's resolution."""

    labels: np.ndarray
    scores: np.ndarray
    size: Size
    cell_px: int

    def on_grid(
        self, cells: np.ndarray, box: Box, grid: Size, function: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """`labels` or `scores` under each pixel's centre, for a box of another grid over the same slide.

        An elementwise `function` is applied to the cells first.
        """
        rows, columns = (pixels // self.cell_px for pixels in nearest(box, grid, self.size))
        under = function(cells[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
        return under.take(columns - columns[0], axis=1).take(rows - rows[0], axis=0)
