"""Training samples, drawn where the labels are."""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from histobench.api.context import Context
from histobench.api.prefetching import Prefetcher
from histobench.cohort import OpenCase
from histobench.labels import IGNORE
from histobench.slides import Box, Size, nearest

CELL_UM = 16.0
TRIES = 50
RUN = np.dtype([("case", "u4"), ("first", "u4"), ("length", "u4"), ("label", "u1")])
"""Cells of one label that follow each other, row by row. So the index grows with the outlines, not with the area."""

Sample = tuple[np.ndarray, np.ndarray]


class Crops:
    """Augmented square crops, each around a labelled point. A batch depends on the seed and its step alone.

    `mpp` is one resolution, or several to draw from. Every labelled µm² of tissue is as likely as another, unless
    `balanced` gives half of the draws to the target, or `evenness`, up to 1, makes all classes as likely. With
    `purity`, a crop is drawn again until that share of it is, like its point, the target or labelled as something
    else; failing that, the purest try is taken. `pixels` and `labels` read a crop in another way, as
    `OpenCase.nuclei` does. Crops of val want `augmented=False`.
    """

    def __init__(
        self,
        cases: Sequence[OpenCase],
        context: Context,
        size_px: int,
        mpp: float | Sequence[float],
        *,
        augmented: bool = True,
        balanced: bool = False,
        evenness: float = 0.0,
        purity: float = 0.0,
        pixels: Callable[[OpenCase, Box, float], np.ndarray] = OpenCase.pixels,
        labels: Callable[[OpenCase, Box, float], np.ndarray] = OpenCase.labels,
    ) -> None:
        self._cases = cases
        self._context = context
        self._size_px = size_px
        self._purity = purity
        self._pixels = pixels
        self._labels = labels
        self._augmented = augmented
        self._resolutions = np.atleast_1d(mpp)
        self._grids, runs = zip(*map(_labelled_runs, context.track(cases, "reading labels")), strict=True)
        cells = np.concatenate(runs)
        cells["case"] = np.repeat(np.arange(len(runs)), list(map(len, runs)))
        is_target = cells["label"] == context.classes.target_index
        pools = [pool for pool in (cells[is_target], cells[~is_target]) if len(pool)] if balanced else [cells]
        self._pools = [_Pool(pool, evenness) for pool in pools]
        self._prefetcher = None
        if context.workers:
            for case in context.track(cases, "reading images"):  # once, for all the workers
                for each in self._resolutions.tolist():
                    pixels(case, Box(0, 0, 1, 1), each)
                    labels(case, Box(0, 0, 1, 1), each)
            # The workers draw from a copy, so that they end as soon as this one is let go.
            self._prefetcher = Prefetcher(copy.copy(self).batch, context.workers)

    def batch(self, step: int, size: int) -> Sample:
        """(size, side, side, 3) uint8 RGB and (size, side, side) uint8 labels."""
        if self._prefetcher:
            return self._prefetcher.get(step, size)
        rgb, labels = zip(*(self._sample(step, index) for index in range(size)), strict=True)
        return np.stack(rgb), np.stack(labels)

    def _sample(self, step: int, index: int) -> Sample:
        rng = np.random.default_rng([self._context.seed, step, index])
        pool = self._pools[(step + index) % len(self._pools)]
        mpp = float(rng.choice(self._resolutions))
        tries = []
        for _ in range(TRIES):
            case_index, cell, label = pool.draw(rng)
            case = self._cases[case_index]
            part, grid = self._grids[case_index]
            point = (np.array([part.x + cell % part.width, part.y + cell // part.width]) + 0.5) / grid
            box = self._around(point, np.array(case.slide.size_at(mpp)), rng)
            labels = self._labels(case, box, mpp)
            purity = self._share_like(labels, label) if self._purity else 1.0
            tries.append((purity, case, box, labels))
            if purity >= self._purity:
                break
        _, case, box, labels = max(tries, key=lambda attempt: attempt[0])
        rgb = self._pixels(case, box, mpp)
        return self._context.augmentation.checked(rgb, labels, rng) if self._augmented else (rgb, labels)

    def _around(self, point: np.ndarray, size: np.ndarray, rng: np.random.Generator) -> Box:
        corner = point * size - rng.uniform(0.3, 0.7, 2) * self._size_px
        x, y = np.clip(corner, 0, np.maximum(size - self._size_px, 0)).astype(int).tolist()
        return Box(x, y, self._size_px, self._size_px)

    def _share_like(self, labels: np.ndarray, label: float) -> float:
        target = self._context.classes.target_index
        return float(np.mean(labels == target if label == target else (labels != target) & (labels != IGNORE)))


class _Pool:
    def __init__(self, runs: np.ndarray, evenness: float) -> None:
        self._runs = runs
        self._weights = np.bincount(runs["label"], runs["length"]).clip(1) ** -float(evenness)
        self._sums = np.cumsum(self._weights[runs["label"]] * runs["length"])

    def draw(self, rng: np.random.Generator) -> tuple[int, int, int]:
        """A case's index, one of its cells, and the label there."""
        place = rng.random() * self._sums[-1]
        index = self._sums.searchsorted(place)
        case, first, length, label = self._runs[index].tolist()
        from_end = int((self._sums[index] - place) / self._weights[label])
        return case, first + max(0, length - 1 - from_end), label


def _labelled_runs(case: OpenCase) -> tuple[tuple[Box, Size], np.ndarray]:
    """The box whose cells are counted, the grid that it lies on, and its labelled runs."""
    grid = case.slide.size_at(CELL_UM)
    box = Box(0, 0, *grid)
    labels = case.annotation.read(box, grid)
    if (labels == IGNORE).all() and case.annotation.boxes:  # the finest labels slip between coarse cells
        grid, box = case.annotation.size, case.annotation.boxes[0]
        labels = case.annotation.read(box)
    if case.slide.is_large:
        tissue = case.slide.tissue
        on_tissue = np.where(tissue[np.ix_(*nearest(box, grid, Size(*tissue.shape[::-1])))], labels, np.uint8(IGNORE))
        labels = on_tissue if (on_tissue != IGNORE).any() else labels
    cells = labels.ravel()
    firsts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]])
    runs = np.zeros(len(firsts), RUN)
    runs["first"] = firsts
    runs["length"] = np.diff(firsts, append=len(cells))
    runs["label"] = cells[firsts]
    return (box, grid), runs[runs["label"] != IGNORE]
