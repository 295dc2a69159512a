"""A prediction against its annotation, on the annotation's own grid."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from histobench.api import CaseMetric, Metric, OpenCase, UserError
from histobench.labels import Prediction
from histobench.tasks import TASKS
from histobench.tasks.rules import comparisons


@dataclass(frozen=True)
class Tally:
    """One case's confusion matrix, its metrics' statistics, and the two terms of the score that ranks."""

    confusion: np.ndarray
    statistics: dict[str, np.ndarray]
    numerator: float
    denominator: float


def tally(case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]) -> Tally:
    counts = [
        (block.confusion, [metric.count(block) for metric in metrics.values()])
        for block in comparisons(case, prediction)
    ]
    statistics = {name: np.sum([each[index] for _, each in counts], axis=0) for index, name in enumerate(metrics)}
    confusion = np.sum([confusion for confusion, _ in counts], axis=0)
    numerator, denominator, of_whole_case = TASKS[case.task].terms(case, prediction, confusion, metrics)
    statistics |= of_whole_case
    for name, metric in metrics.items():
        if isinstance(metric, CaseMetric):
            statistics[name] = np.asarray(metric.count_case(comparisons(case, prediction)))
    for name, statistic in statistics.items():
        if not np.isfinite(statistic).all():
            raise UserError(f"The metric '{name}' counted NaN or infinity. Return sums, and divide in `reduce`.")
    return Tally(confusion, statistics, float(numerator), float(denominator))
