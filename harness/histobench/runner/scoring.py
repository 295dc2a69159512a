"""A prediction against its annotation, on the annotation's own grid."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from histobench.api import IGNORE, Box, Comparison, Metric, NucleusMetric, OpenCase, Overlaps, UserError
from histobench.labels import Prediction


@dataclass(frozen=True)
class Tally:
    """One case's confusion matrix, its metrics' statistics, and the two terms of the score that ranks."""

    confusion: np.ndarray
    statistics: dict[str, np.ndarray]
    earned: float
    possible: float


def comparisons(case: OpenCase, prediction: Prediction) -> Iterator[Comparison]:
    """Of the blocks that hold labels. A case without any still has one, of a pixel."""
    grid = case.annotation.size
    mpp = case.slide.mpp * case.slide.size.width / grid.width
    for box in case.annotation.boxes or [Box(0, 0, 1, 1)]:
        yield Comparison(box, case.annotation.classes, mpp, case.annotation.read, prediction, grid)


def tally(case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]) -> Tally:
    """Regions rank by the target's Dice, and nuclei by PQ."""
    counts = [
        (block.confusion, [metric.count(block) for metric in metrics.values()])
        for block in comparisons(case, prediction)
    ]
    statistics = {name: np.sum([each[index] for _, each in counts], axis=0) for index, name in enumerate(metrics)}
    confusion, target = np.sum([confusion for confusion, _ in counts], axis=0), case.annotation.classes.target_index
    earned, possible = 2 * confusion[target, target], confusion[target].sum() + confusion[:, target].sum()
    if case.task == "nuclei":
        overlaps = overlaps_of(case, prediction)
        earned, possible = overlaps.matched_iou.sum(), overlaps.mean_count
        statistics |= {
            name: np.asarray(each.count_nuclei(overlaps))
            for name, each in metrics.items()
            if isinstance(each, NucleusMetric)
        }
    for name, statistic in statistics.items():
        if not np.isfinite(statistic).all():
            raise UserError(f"The metric '{name}' counted NaN or infinity. Return sums, and divide in `reduce`.")
    return Tally(confusion, statistics, float(earned), float(possible))


def overlaps_of(case: OpenCase, prediction: Prediction) -> Overlaps:
    return Overlaps.of(
        (
            np.where(block.truth == IGNORE, -1, case.annotation.nuclei(block.box)),
            prediction.nuclei(block.box, block.grid),
        )
        for block in comparisons(case, prediction)
    )
