"""The folds of a run, pooled into one record."""

import shutil
from collections.abc import Sequence

from histobench.files import atomic
from histobench.records import Cost, Evaluation, Fit, Shifted
from histobench.runner import pictures
from histobench.runner.choices import create
from histobench.runner.evaluating import reduced
from histobench.runner.plan import Plan


def pooled_fit(fits: Sequence[Fit]) -> Fit:
    """The cost of one training, and the curves of the first."""
    cost = _together([fit.cost for fit in fits])
    cost.work_s /= len(fits)
    return fits[0].model_copy(update={"cost": cost, "threshold": None})


def pooled_evaluation(plan: Plan, wanted: Evaluation, parts: Sequence[Evaluation]) -> Evaluation:
    places = [(fold, index) for fold, part in enumerate(parts) for index in range(len(part.cases))]
    cases = [parts[fold].cases[index].model_copy(update={"fold": fold + 1}) for fold, index in places]
    pooled = wanted.model_copy(update={"status": "complete", "cases": cases})
    pooled.cost = _together([part.cost for part in parts if part.cost])
    pooled.scores = reduced(plan, create("method", plan.job.method), cases)
    pooled.shifts = {
        name: Shifted(
            **{
                term: [each for part in parts for each in getattr(part.shifts[name], term)]
                for term in Shifted.model_fields
            }
        )
        for name in parts[0].shifts
    }
    for index, kind in pictures.chosen(cases).items():
        fold, there = places[index]
        if there in parts[fold].pictures:
            pooled.pictures = pooled.pictures | {index: kind}
            for source, path in zip(
                plan.folds[fold].run.picture(parts[fold], there), plan.run.picture(pooled, index), strict=True
            ):
                with atomic(path) as draft:
                    shutil.copyfile(source, draft)
    return pooled


def _together(costs: Sequence[Cost]) -> Cost:
    total = {"work_s": sum(cost.work_s for cost in costs), "shared": any(cost.shared for cost in costs)}
    return max(costs, key=lambda cost: cost.peak_mb).model_copy(update=total)
