"""The folds of a run, pooled into one record."""

import shutil
from collections.abc import Mapping, Sequence

import numpy as np

from histobench.files import atomic
from histobench.planning.plan import Plan
from histobench.scoring import pictures
from histobench.scoring.evaluating import reduce_metrics
from histobench.store import Cost, Evaluation, Fit, Model, Run, Shifted, identity, pooled_checksums


def pooled_fit(folds: Mapping[str, Model]) -> Fit:
    """The cost of one training, and the curves of the first. `folds` are in order, by their folders' names."""
    fits = [model.fit for model in folds.values() if model.fit]
    cost = _together([fit.cost for fit in fits])
    cost.work_s /= len(fits)
    cost.encode_s = sum(fit.cost.encode_s or 0 for fit in fits) / len(fits) or None
    files = {"checksums": pooled_checksums(folds), "weights": identity.pooled_weights_id(folds.values())}
    return fits[0].model_copy(update=files | {"cost": cost, "threshold": None, "folds": list(folds)})


def pooled_evaluation(plan: Plan, wanted: Evaluation, runs: Sequence[Run], parts: Sequence[Evaluation]) -> Evaluation:
    """From each fold's run and its evaluation."""
    places = [(fold, index) for fold, part in enumerate(parts) for index in range(len(part.cases))]
    cases = [parts[fold].cases[index].model_copy(update={"fold": fold + 1}) for fold, index in places]
    pooled = wanted.model_copy(update={"status": "complete", "cases": cases, "predicted": parts[0].predicted})
    pooled.cost = _together([part.cost for part in parts if part.cost])
    stored = [run.statistics(part) for run, part in zip(runs, parts, strict=True)]
    pooled.statistics = {name: [each for part in stored for each in part[name]] for name in stored[0]}
    reduce_metrics(plan, pooled)
    pooled.shifts = {
        name: Shifted(
            numerator=[each for part in parts for each in part.shifts[name].numerator],
            denominator=[each for part in parts for each in part.shifts[name].denominator],
            confusion=np.sum([part.shifts[name].confusion for part in parts], axis=0).tolist(),
        )
        for name in parts[0].shifts
    }
    for index, kind in pictures.chosen(cases, pooled.data).items():
        fold, there = places[index]
        if there in parts[fold].pictures:
            pooled.pictures = pooled.pictures | {index: kind}
            sources = runs[fold].picture(parts[fold], there)
            for source, path in zip(sources, plan.run.picture(pooled, index), strict=True):
                with atomic(path) as draft:
                    shutil.copyfile(source, draft)
    return pooled


def _together(costs: Sequence[Cost]) -> Cost:
    total = {"work_s": sum(cost.work_s for cost in costs), "shared": any(cost.shared for cost in costs)}
    return max(costs, key=lambda cost: cost.peak_mb).model_copy(update=total)
