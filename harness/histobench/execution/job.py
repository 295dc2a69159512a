"""Carry out a plan: do what its run lacks. Only this process writes records, so a crash leaves its reason."""

import shutil
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from histobench.events import Failed, Progressed, Reported
from histobench.execution.isolation import run_isolated
from histobench.execution.reuse import check_libraries, lacking, stored_run
from histobench.execution.worker import train_and_score
from histobench.files import clear_drafts, write_text
from histobench.planning.plan import Plan
from histobench.progress import Bar, tell, tell_notes
from histobench.scores import Tallies, score_of, usual_score
from histobench.scoring.pooling import pooled_evaluation, pooled_fit
from histobench.store import Evaluation, Fit, History, Model, Request, Run, family_in

Report = Callable[[int, Mapping[str, float]], None]


@dataclass(frozen=True)
class Outcome:
    """A job's model, and the evaluations that the job asked for; the last is the one that counts."""

    plan: Plan
    model: Model
    evaluations: list[Evaluation]
    asked: datetime | None
    """When its work began. None if it was already done."""

    @property
    def run(self) -> Run:
        return self.plan.run

    @property
    def is_complete(self) -> bool:
        return self.evaluations[-1].status == "complete"


def execute(plan: Plan) -> Outcome:
    with in_locked_run(plan) as own:
        return carry_out(own, lambda step, values: None)


@contextmanager
def in_locked_run(plan: Plan) -> Iterator[Plan]:
    """The plan with the run that serves it, which is locked meanwhile."""
    with plan.run.locked(lambda: tell(f"{plan.title}: waiting for another job that works on the same model")):
        if plan.source and not stored_run(plan):
            plan.run.bring_in(plan.source, with_scores=not plan.job.from_run)
        check_libraries(plan)
        run = stored_run(plan)
        yield _in_run(plan, run) if run else plan


def carry_out(plan: Plan, report: Report) -> Outcome:
    """For a plan from `in_locked_run`. `report` hears each point of the training curves as it is made."""
    history = History(plan.job.out)
    asked = None
    if plan.drawn_split:
        history.add_split(plan.drawn_split)
    if wanted := lacking(plan, plan.run):
        asked = history.now()
        _begin(plan, wanted, asked)
        _store_events(plan, wanted, report)
    record = plan.run.read()
    stored = {each.id: each for each in record.evaluations}
    outcome = Outcome(plan, record.model, [stored[each.id] for each in plan.evaluations], asked)
    tell(f"{plan.title}: {_summary(outcome)}")
    tell_notes(list(dict.fromkeys(note for each in outcome.evaluations for note in each.notes)), "in the run's record")
    return outcome


def requests_of(plan: Plan, asked: datetime) -> list[Request]:
    job = plan.job
    return [
        Request(evaluation=each, asked=asked, trains=not job.from_run, name=job.name or "", trials=job.trials)
        for each in plan.evaluations
    ]


def _in_run(plan: Plan, run: Run) -> Plan:
    run.migrate()
    if (model := run.read().model).fit:
        return replace(plan, run=run, model=model)
    # A training that goes on gets a new folder, because a copy of the unfinished one may end in other weights.
    run.folder.rename(plan.run.folder)
    return replace(plan, model=plan.model.model_copy(update={"id": model.id}))


def _begin(plan: Plan, wanted: list[Evaluation], asked: datetime) -> None:
    clear_drafts(plan.run.folder)
    if not plan.model.fit:
        plan.run.write(plan.model)
    plan.run.write(*wanted, *requests_of(plan, asked))


def _store_events(plan: Plan, wanted: list[Evaluation], report: Report) -> None:
    run = plan.run
    model = plan.model
    pending = list(wanted)
    if plan.folds:
        events = _by_folds(plan, wanted)
    else:
        events = run_isolated(partial(train_and_score, wanted=wanted), plan, run.log)
    with Bar(plan.title) as bar, closing(events):
        while pending:
            match next(events):
                case Progressed(activity, done, total):
                    bar.show(activity, done, total)
                case Reported(step, values):
                    report(step, values)
                case Fit() as fit:
                    model = _fitted(model, fit)
                    write_text(run.fit, fit.model_dump_json())
                    run.write(model)
                    shutil.rmtree(run.checkpoints, ignore_errors=True)
                case Evaluation() as evaluation:
                    run.write(evaluation.model_copy(update={"weights": model.fit.weights if model.fit else ""}))
                    pending.pop(0)
                case Failed(reason):
                    run.write(*(each.model_copy(update={"status": "failed", "reason": reason}) for each in pending))
                    pending.clear()


def _fitted(model: Model, fit: Fit) -> Model:
    return model.model_copy(update={"fit": fit, "device": "cuda" if "cuda" in fit.cost.hardware.device else "cpu"})


def _by_folds(plan: Plan, wanted: list[Evaluation]) -> Generator[object, None, None]:
    outcomes = []
    for fold in plan.folds:
        outcome = execute(replace(fold.within(plan.run.folds), source=_earlier_fold(plan, fold)))
        outcomes.append(outcome)
        if broken := next((each for each in outcome.evaluations if each.status != "complete"), None):
            write_text(plan.run.log, outcome.run.log.read_text("utf-8", "replace"))
            yield Failed(f"Fold {len(outcomes)}: {broken.reason}")
            return
    if not plan.model.fit:
        yield pooled_fit({outcome.run.folder.name: outcome.model for outcome in outcomes})
    for each in wanted:
        parts = [outcome.evaluations[-1 if each.out_of_fold else 0] for outcome in outcomes]
        yield pooled_evaluation(plan, each, [outcome.run for outcome in outcomes], parts)


def _earlier_fold(plan: Plan, fold: Plan) -> Run | None:
    """Where a cross-validation has lost one fold, its others need not be trained again."""
    damaged = (run for run, record in family_in(plan.job.out, plan.model).items() if record.damage)
    return next(filter(None, (stored_run(fold.within(run.folds)) for run in damaged)), None)


def _score_text(outcome: Outcome, scored: Evaluation) -> str:
    """By the score that the job or its data set names."""
    plan = outcome.plan
    standard = plan.standard(plan.facts_of(scored))
    names = plan.job.score or standard.question.score or usual_score(plan.setup.task, standard.question, scored)
    score = score_of(names, plan.setup.task, plan.classes, standard, scored.metrics)
    value = score.of(Tallies.of([scored], outcome.run)).known
    split = "out of fold" if scored.out_of_fold else scored.split
    return f"{split} scored" if value is None else f"{split} {value:.3f}"


def _summary(outcome: Outcome) -> str:
    last = outcome.evaluations[-1]
    if last.status == "failed":
        return f"failed. {last.reason}\nIts log is {outcome.run.log}"
    if not outcome.is_complete:
        return f"{last.status}. {last.reason}"
    scores = ", ".join(_score_text(outcome, each) for each in outcome.evaluations if each.status == "complete")
    return scores if outcome.asked else f"{scores} (already done)"
