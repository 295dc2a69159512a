"""A prediction against its annotation, on the annotation's own grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from histobench.api import CaseMetric, Metric, OpenCase, UserError
from histobench.labels import Prediction
from histobench.store import CaseRef, CaseScore, packed
from histobench.tasks import TASKS
from histobench.tasks.rules import comparisons


@dataclass(frozen=True)
class Tally:
    """One case's confusion matrix, its metrics' statistics, the two terms of the usual score, and its nuclei."""

    confusion: np.ndarray
    statistics: dict[str, np.ndarray]
    numerator: float
    denominator: float
    nuclei: tuple[int, int] | None


def tally(case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]) -> Tally:
    counts = [
        (block.confusion, [metric.count(block) for metric in metrics.values()])
        for block in comparisons(case, prediction)
    ]
    statistics = {name: np.sum([each[index] for _, each in counts], axis=0) for index, name in enumerate(metrics)}
    confusion = np.sum([confusion for confusion, _ in counts], axis=0)
    terms = TASKS[case.task].terms(case, prediction, confusion, metrics)
    statistics |= terms.statistics
    for name, metric in metrics.items():
        if isinstance(metric, CaseMetric):
            statistics[name] = np.asarray(metric.count_case(comparisons(case, prediction)))
    for name, statistic in statistics.items():
        if not np.isfinite(statistic).all():
            raise UserError(f"The metric '{name}' counted NaN or infinity. Return sums, and divide in `reduce`.")
    return Tally(confusion, statistics, float(terms.numerator), float(terms.denominator), terms.nuclei)


def counted(
    ref: CaseRef, case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]
) -> tuple[CaseScore, dict[str, Any]]:
    """The case as a record keeps it, without its times, and each metric's packed statistic."""
    found, target = tally(case, prediction, metrics if case.is_annotated else {}), case.annotation.classes.target_index
    confusion, pixel_mm2 = found.confusion, case.slide.area_mm2 / math.prod(case.extent.size)
    score = CaseScore(
        **ref.model_dump(include=set(CaseRef.model_fields)),
        numerator=found.numerator,
        denominator=found.denominator,
        target_mm2=confusion[target].sum() * pixel_mm2,
        false_positive_mm2=(confusion[:, target].sum() - confusion[target, target]) * pixel_mm2,
        area_mm2=sum(box.area for box in case.extent.boxes) * pixel_mm2,
        predict_s=0,
        confusion=confusion.tolist(),
        pixel_mm2=pixel_mm2,
        nuclei=found.nuclei,
    )
    if case.is_annotated:
        return score, {name: packed(statistic) for name, statistic in found.statistics.items()}
    on_tissue = np.sum([block.confusion[0] for block in comparisons(case, prediction, case.extent)], axis=0)
    score.tissue_mm2 = (on_tissue * pixel_mm2).tolist()
    score.nuclei = found.nuclei and (0, len(prediction.nucleus_scores))
    return score, dict.fromkeys(metrics)
