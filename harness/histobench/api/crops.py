"""Training samples, drawn where the labels are."""

from collections.abc import Sequence

import numpy as np

from histobench.api.context import Context
from histobench.cohort import OpenCase
from histobench.labels import IGNORE
from histobench.slides import Box

CELL_UM = 16.0
TRIES = 50


class Crops:
    """Augmented square crops, each around a labelled point. A batch depends on the seed and its step alone.

    `mpp` is one resolution, or several to draw from. Every labelled µm² is as likely as another, unless `balanced`
    gives half of the draws to the target. With `purity`, a crop is drawn again until that share of it is, like its
    point, the target or labelled as something else; failing that, the purest try is taken.
    """

    def __init__(
        self,
        cases: Sequence[OpenCase],
        context: Context,
        size_px: int,
        mpp: float | Sequence[float],
        *,
        balanced: bool = False,
        purity: float = 0.0,
    ) -> None:
        self._cases, self._context, self._size_px, self._purity = cases, context, size_px, purity
        self._resolutions = np.atleast_1d(mpp)
        points = np.concatenate(
            [_points(index, case) for index, case in enumerate(context.track(cases, "reading labels"))]
        )
        is_target = points[:, 3] == context.classes.target_index
        self._pools = [pool for pool in (points[is_target], points[~is_target]) if len(pool)] if balanced else [points]

    def batch(self, step: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """(size, side, side, 3) uint8 RGB and (size, side, side) uint8 labels."""
        rgb, labels = zip(*(self._sample(step, index) for index in range(size)), strict=True)
        return np.stack(rgb), np.stack(labels)

    def _sample(self, step: int, index: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self._context.seed, step, index])
        pool, mpp = self._pools[(step + index) % len(self._pools)], float(rng.choice(self._resolutions))
        tries = []
        for _ in range(TRIES):
            case_index, x, y, label = pool[rng.integers(len(pool))]
            case = self._cases[int(case_index)]
            box = self._around(np.array([x, y]), np.array(case.slide.size_at(mpp)), rng)
            labels = case.labels(box, mpp)
            tries.append((self._share_like(labels, label) if self._purity else 1.0, case, box, labels))
            if tries[-1][0] >= self._purity:
                break
        _, case, box, labels = max(tries, key=lambda attempt: attempt[0])
        return self._context.augmentation.checked(case.slide.read(box, mpp), labels, rng)

    def _around(self, point: np.ndarray, size: np.ndarray, rng: np.random.Generator) -> Box:
        corner = point * size - rng.uniform(0.3, 0.7, 2) * self._size_px
        x, y = np.clip(corner, 0, np.maximum(size - self._size_px, 0)).astype(int).tolist()
        return Box(x, y, self._size_px, self._size_px)

    def _share_like(self, labels: np.ndarray, label: float) -> float:
        target = self._context.classes.target_index
        return float(np.mean(labels == target if label == target else (labels != target) & (labels != IGNORE)))


def _points(index: int, case: OpenCase) -> np.ndarray:
    """(points, 4), one for each labelled cell: the case's index, x and y as shares of its sides, and the label."""
    for mpp in CELL_UM, case.slide.mpp:  # the finest labels slip between coarse cells
        size = case.slide.size_at(mpp)
        labels = case.labels(Box(0, 0, *size), mpp)
        rows, columns = np.nonzero(labels != IGNORE)
        if len(rows):
            break
    x, y = (columns + 0.5) / size.width, (rows + 0.5) / size.height
    return np.column_stack([np.full(len(rows), index), x, y, labels[rows, columns]])
