"""Find the stored run that serves a plan, and check old models under the libraries that are installed now."""

import os
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from histobench.execution.isolation import run_isolated
from histobench.execution.worker import tell_agreement
from histobench.planning.plan import Plan
from histobench.progress import tell
from histobench.store import Check, Evaluation, Record, Run, family_in, identity


def stored_run(plan: Plan) -> Run | None:
    only_scores = plan.job.from_run and not plan.origin
    if only_scores and not plan.source:
        return plan.run
    records = family_in(plan.job.out, plan.model)
    if only_scores:
        return identity.copy_of(plan.model, records)
    return identity.reusable(plan.model, records, plan.libraries, plan.job.name or "")


def is_finished(plan: Plan) -> bool:
    run = stored_run(plan)
    return bool(run and not lacking(plan, run) and not _unchecked(plan))


def lacking(plan: Plan, run: Run) -> list[Evaluation]:
    """Missing val cases alone are no reason to try again: another tool's predictions are often of test only."""
    if not run.record.exists():
        return plan.evaluations
    record = run.read()
    statuses = {
        each.id: each.status
        for each in record.evaluations
        if identity.is_of_model(each, record.model) and (not each.metrics or run.has_statistics(each))
    }
    enough = ("complete", "incomplete") if statuses.get(plan.evaluations[-1].id) == "complete" else ("complete",)
    return [each for each in plan.evaluations if statuses.get(each.id) not in enough]


def check_libraries(plan: Plan) -> None:
    """Note for each model of the plan's family whether it still predicts as it did."""
    for run, record in _unchecked(plan).items():
        agrees = True
        if identity.upgraded(record.model, plan.libraries):
            fit = record.model.fit
            agrees = _all_agree(plan, [Run(run.folds / name) for name in fit.folds] if fit and fit.folds else [run])
            verdict = "predicts as it did" if agrees else "does not provably predict as it did"
            tell(f"{run.folder.name}: its libraries have changed, and it {verdict}.")
        run.write(Check(libraries=plan.libraries, agrees=agrees, checked=datetime.now(UTC)))


def _unchecked(plan: Plan) -> dict[Run, Record]:
    if plan.model.recipe.method.code != plan.job.method.code:  # under other code, a check says nothing of libraries
        return {}
    records = family_in(plan.job.out, plan.model).items()
    return {run: own for run, own in records if own.is_whole and identity.holds_under(own, plan.libraries) is None}


def _all_agree(plan: Plan, runs: Sequence[Run]) -> bool:
    with closing(run_isolated(partial(tell_agreement, runs=runs), plan, Path(os.devnull))) as events:
        return next(events) is True
