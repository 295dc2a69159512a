"""A prediction against its annotation, on the annotation's own grid."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from histobench.api import Metric, OpenCase, UserError
from histobench.labels import Prediction
from histobench.store import CaseRef, CaseScore, packed
from histobench.tasks import TASKS
from histobench.tasks.rules import Tally


def tally(case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]) -> Tally:
    found = TASKS[case.task].tally(case, prediction, metrics)
    for name, statistic in found.statistics.items():
        if not np.isfinite(statistic).all():
            raise UserError(f"The metric '{name}' counted NaN or infinity. Return sums, and divide in `reduce`.")
    return found


def counted(
    ref: CaseRef, case: OpenCase, prediction: Prediction, metrics: Mapping[str, Metric]
) -> tuple[CaseScore, dict[str, Any]]:
    """The case as a record keeps it, without its times, and each metric's packed statistic."""
    found = tally(case, prediction, metrics if case.is_annotated else {})
    pixel_mm2 = case.slide.area_mm2 / math.prod(case.extent.size)
    score = CaseScore(
        **ref.model_dump(include=set(CaseRef.model_fields)),
        **found.details,
        numerator=found.numerator,
        denominator=found.denominator,
        area_mm2=sum(box.area for box in case.extent.boxes) * pixel_mm2,
        predict_s=0,
        confusion=found.confusion.tolist(),
        pixel_mm2=pixel_mm2,
    )
    return score, {name: packed(found.statistics[name]) if case.is_annotated else None for name in metrics}
