"""Carry out a plan: do what its run still lacks, and keep the run's files current."""

import dataclasses
import shutil
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from histobench.api import pooled
from histobench.events import Failed, Progressed, Reported
from histobench.execution.isolation import run_isolated
from histobench.execution.worker import train_and_score
from histobench.files import clear_drafts, digest, write_text
from histobench.planning.plan import Plan
from histobench.progress import Bar, tell, tell_notes
from histobench.scoring.pooling import pooled_evaluation, pooled_fit
from histobench.store import Evaluation, Fit, Model, Run

Report = Callable[[int, Mapping[str, float]], None]


@dataclass(frozen=True)
class Outcome:
    """A job's model, and the evaluations that the job asked for; the last is the one that counts."""

    run: Run
    model: Model
    evaluations: list[Evaluation]
    skipped: bool

    @property
    def is_complete(self) -> bool:
        return self.evaluations[-1].status == "complete"


def is_finished(plan: Plan) -> bool:
    return not _lacking(plan, *_stored(plan)) and all(map(is_finished, plan.folds))


def execute(plan: Plan, report: Report = lambda step, values: None) -> Outcome:
    """`report` hears each point of the training curves as it is made."""
    with plan.run.locked(lambda: tell(f"{plan.title}: waiting for another job that works on the same model")):
        model, stored = _stored(plan)
        wanted = _lacking(plan, model, stored) if all(map(is_finished, plan.folds)) else plan.evaluations
        if model.asked < plan.model.asked:
            model.asked, model.data = plan.model.asked, plan.model.data
            for option in model.recipe.member_settings:  # the members may have been renamed
                model.recipe.method.options[option] = plan.model.recipe.method.options[option]
            plan.run.write(model)
        for asked in (each for each in plan.evaluations if each.id in stored):
            kept = stored[asked.id]
            asked.name, asked.trials = asked.name or kept.name, max(asked.trials or 0, kept.trials or 0) or None
            if asked not in wanted:
                kept.name, kept.trials, kept.asked, kept.data = asked.name, asked.trials, asked.asked, asked.data
                plan.run.write(kept)
        if wanted:
            complete = {each.id for each in stored.values() if each.status == "complete"}
            stored |= {
                each.id: each for each in _work(dataclasses.replace(plan, model=model), wanted, complete, report)
            }
    outcome = Outcome(plan.run, model, [stored[each.id] for each in plan.evaluations], skipped=not wanted)
    tell(f"{plan.title}: {_summary(outcome)}")
    tell_notes(list(dict.fromkeys(note for each in outcome.evaluations for note in each.notes)), "in the run's record")
    return outcome


def _stored(plan: Plan) -> tuple[Model, dict[str, Evaluation]]:
    """The run's model if its files are whole, and else the plan's; and the run's evaluations."""
    if not plan.run.record.exists():
        return plan.model, {}
    record = plan.run.read()
    return plan.model if plan.run.damage(record.model) else record.model, {each.id: each for each in record.evaluations}


def _lacking(plan: Plan, model: Model, stored: Mapping[str, Evaluation]) -> list[Evaluation]:
    """Missing val cases alone are no reason to try again: another tool's predictions are often of test only."""
    weights = model.fit and digest(model.fit.checksums)
    statuses = [
        each.status if (each := stored.get(own.id)) and each.weights == weights else "" for own in plan.evaluations
    ]
    enough = ("complete", "incomplete") if statuses[-1] == "complete" else ("complete",)
    return [own for own, status in zip(plan.evaluations, statuses, strict=True) if status not in enough]


def _work(plan: Plan, wanted: list[Evaluation], complete: set[str], report: Report) -> Iterator[Evaluation]:
    """Only this process writes the records, so a job that crashes still leaves its reason."""
    run, model, pending = plan.run, plan.model, list(wanted)
    clear_drafts(run.folder)
    replaceable = [each for each in wanted if each.id not in complete]  # scores outlive a retraining that fails
    run.write(*[model] * bool(model.fit or not complete), *replaceable)
    events = (
        _by_folds(plan, wanted) if plan.folds else run_isolated(partial(train_and_score, wanted=wanted), plan, run.log)
    )
    with Bar(plan.title) as bar, closing(events):
        while pending:
            match next(events):
                case Progressed(activity, done, total):
                    bar.show(activity, done, total)
                case Reported(step, values):
                    report(step, values)
                case Fit() as fit:
                    model.fit, model.device = fit, "cuda" if "cuda" in fit.cost.hardware.device else "cpu"
                    run.write(model)
                    shutil.rmtree(run.checkpoints, ignore_errors=True)
                case Evaluation() as evaluation:
                    evaluation.weights = digest(model.fit and model.fit.checksums)
                    run.write(evaluation)
                    pending.pop(0)
                    yield evaluation
                case Failed(reason):
                    failed = [each.model_copy(update={"status": "failed", "reason": reason}) for each in pending]
                    run.write(*(each for each in failed if each.id not in complete))
                    pending.clear()
                    yield from failed


def _by_folds(plan: Plan, wanted: list[Evaluation]) -> Generator[object, None, None]:
    outcomes = []
    for fold in plan.folds:
        outcomes.append(execute(fold))
        if broken := next((each for each in outcomes[-1].evaluations if each.status != "complete"), None):
            write_text(plan.run.log, fold.run.log.read_text("utf-8", "replace"))
            yield Failed(f"Fold {len(outcomes)}: {broken.reason}")
    yield pooled_fit([outcome.model.fit for outcome in outcomes if outcome.model.fit])
    for each in wanted:
        yield pooled_evaluation(
            plan, each, [outcome.evaluations[-1 if each.out_of_fold else 0] for outcome in outcomes]
        )


def _summary(outcome: Outcome) -> str:
    last = outcome.evaluations[-1]
    if not outcome.is_complete:
        return f"{last.status}. {last.reason}" + f"\nIts log is {outcome.run.log}" * (last.status == "failed")
    scores = [
        f"{'out of fold' if each.out_of_fold else each.split} {pooled(each.cases):.3f}"
        for each in outcome.evaluations
        if each.status == "complete"
    ]
    return ", ".join(scores) + " (already done)" * outcome.skipped
