"""Carry out a plan: do what its run still lacks, and keep the record current."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass

from filelock import FileLock, Timeout

from histobench.api import pooled
from histobench.files import clear_drafts, write_text
from histobench.progress import Bar, console, tell_notes
from histobench.records import Evaluation, Fit, Record, Status
from histobench.runner import machine
from histobench.runner.events import Event, Failed, Progressed, Reported
from histobench.runner.isolation import run_isolated
from histobench.runner.plan import Plan
from histobench.runner.pooling import pooled_evaluation, pooled_fit
from histobench.runner.sharing import claim

Report = Callable[[int, Mapping[str, float]], None]


@dataclass(frozen=True)
class Outcome:
    """A job's run, and the evaluations in it that the job asked for; the last is the one that counts."""

    record: Record
    evaluations: list[Evaluation]
    skipped: bool

    @property
    def status(self) -> Status:
        return self.evaluations[-1].status


def execute(plan: Plan, report: Report = lambda step, values: None) -> Outcome:
    """`report` hears each point of the training curves as it is made."""
    plan.run.folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(plan.run.folder / ".lock")
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        console.print(f"{plan.title}: waiting for another job that works on the same model")
        held = lock.acquire()
    with held:
        record = plan.run.read() if plan.run.record.exists() else plan.record.model_copy(update={"evaluations": []})
        finished = {each.id for each in record.evaluations if each.status in ("complete", "incomplete")}
        wanted = [each for each in plan.record.evaluations if each.id not in finished]
        if plan.job.trials and plan.job.trials > (record.trials or 0):
            record.trials = plan.job.trials
            plan.run.write(record)
        if wanted:
            _work(plan, record, wanted, report)
    by_id = {each.id: each for each in record.evaluations}
    outcome = Outcome(record, [by_id[each.id] for each in plan.record.evaluations], skipped=not wanted)
    console.print(f"{plan.title}: {_summary(plan, outcome)}")
    tell_notes([note for each in outcome.evaluations for note in each.notes], "in the run's record")
    return outcome


def _work(plan: Plan, record: Record, wanted: list[Evaluation], report: Report) -> None:
    def store(evaluations: list[Evaluation]) -> None:
        record.evaluations = list({each.id: each for each in record.evaluations + evaluations}.values())
        record.status = "running" if pending else evaluations[-1].status
        plan.run.write(record)

    clear_drafts(plan.run.folder)
    pending = list(wanted)
    store(pending)
    with Bar(plan.title) as bar, closing(_by_folds(plan, wanted) if plan.folds else _alone(plan, wanted)) as events:
        while pending:
            match next(events):
                case Progressed(activity, done, total):
                    bar.show(activity, done, total)
                case Reported(step, values):
                    report(step, values)
                case Fit() as fit:
                    record.fit = fit
                    store(pending)
                case Evaluation() as evaluation:
                    pending.pop(0)
                    store([evaluation])
                case Failed(reason):
                    failed = [each.model_copy(update={"status": "failed", "reason": reason}) for each in pending]
                    pending.clear()
                    store(failed)


def _alone(plan: Plan, wanted: list[Evaluation]) -> Generator[Event, None, None]:
    with claim(machine.cores(), () if plan.setup.device == "cpu" else machine.gpus()) as claimed:
        yield from run_isolated(plan, claimed, wanted)


def _by_folds(plan: Plan, wanted: list[Evaluation]) -> Generator[Event, None, None]:
    outcomes = []
    for fold in plan.folds:
        outcomes.append(execute(fold))
        if broken := next((each for each in outcomes[-1].evaluations if each.status != "complete"), None):
            write_text(plan.run.log, fold.run.log.read_text("utf-8", "replace"))
            yield Failed(f"Fold {len(outcomes)}: {broken.reason}")
    yield pooled_fit([outcome.record.fit for outcome in outcomes if outcome.record.fit])
    for evaluation in wanted:
        parts = [each for outcome in outcomes for each in outcome.evaluations if each.split == evaluation.split]
        yield pooled_evaluation(plan, evaluation, parts)


def _summary(plan: Plan, outcome: Outcome) -> str:
    last = outcome.evaluations[-1]
    if last.status == "failed":
        return f"failed. {last.reason}\nIts log is {plan.run.log}"
    if last.status == "incomplete":
        return f"incomplete. {last.reason}"
    names = {"val": "val", "test": "out of fold" if plan.job.split.k else "test"}
    scores = [
        f"{names[each.split]} {pooled(each.cases):.3f}" for each in outcome.evaluations if each.status == "complete"
    ]
    return ", ".join(scores) + (" (already done)" if outcome.skipped else "")
