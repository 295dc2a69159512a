"""A prediction against its annotation, on the annotation's own grid."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from histobench.api import IGNORE, Box, Comparison, Metric, OpenCase, UserError
from histobench.labels import Prediction

SCORING_BLOCK_PX = 2048


@dataclass(frozen=True)
class Tally:
    """One case's confusion matrix and its metrics' statistics."""

    confusion: np.ndarray
    statistics: dict[str, np.ndarray]


def comparisons(case: OpenCase, prediction: Prediction) -> Iterator[Comparison]:
    grid = case.annotation.size
    mpp = case.slide.mpp * case.slide.size.width / grid.width
    for box in Box(0, 0, *grid).tiles(SCORING_BLOCK_PX):
        yield Comparison(box, case.annotation.classes, mpp, case.annotation.read, prediction, grid)


def tally(blocks: Iterable[Comparison], metrics: Mapping[str, Metric]) -> Tally:
    counts = [(block.confusion, [metric.count(block) for metric in metrics.values()]) for block in blocks]
    statistics = {name: np.sum([each[index] for _, each in counts], axis=0) for index, name in enumerate(metrics)}
    for name, statistic in statistics.items():
        if not np.isfinite(statistic).all():
            raise UserError(f"The metric '{name}' counted NaN or infinity. Return sums, and divide in `reduce`.")
    return Tally(np.sum([confusion for confusion, _ in counts], axis=0), statistics)


def dice_terms(confusion: np.ndarray, target: int) -> tuple[int, int]:
    """The numerator and the denominator of the target's Dice."""
    return int(2 * confusion[target, target]), int(confusion[target].sum() + confusion[:, target].sum())


def best_threshold(blocks: Iterable[Comparison]) -> float:
    """The hundredth with the best pooled F1 for the target; the middle one of those that tie."""
    thresholds = np.arange(1, 100, dtype=np.float32) / 100
    passed = np.zeros((2, 100), np.int64)  # rest or target, by the number of thresholds that the score reaches
    for block in blocks:
        labelled = block.truth != IGNORE
        reached = np.searchsorted(thresholds, block.scores[labelled], side="right")
        is_target = block.truth[labelled] == block.classes.target_index
        passed += np.bincount(reached + 100 * is_target, minlength=200).reshape(2, 100)
    false, true = np.cumsum(passed[:, ::-1], axis=1)[:, ::-1][:, 1:]
    f1 = 2 * true / np.maximum(true + false + passed[1].sum(), 1)
    best = np.flatnonzero(f1 == f1.max())
    return (int(best[len(best) // 2]) + 1) / 100
