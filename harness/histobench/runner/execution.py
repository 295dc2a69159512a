"""Carry out a plan: do what its run still lacks, and keep the record current."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass

from filelock import FileLock, Timeout

from histobench.files import clear_drafts
from histobench.progress import Bar, console
from histobench.records import Evaluation, Fit, Record, Status, pooled
from histobench.runner import machine
from histobench.runner.events import Failed, Progressed, Reported
from histobench.runner.isolation import run_isolated
from histobench.runner.plan import Plan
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
        if wanted:
            _work(plan, record, wanted, report)
    by_id = {each.id: each for each in record.evaluations}
    outcome = Outcome(record, [by_id[each.id] for each in plan.record.evaluations], skipped=not wanted)
    console.print(f"{plan.title}: {_summary(plan, outcome)}")
    return outcome


def _work(plan: Plan, record: Record, wanted: list[Evaluation], report: Report) -> None:
    def store(evaluations: list[Evaluation]) -> None:
        record.evaluations = list({each.id: each for each in record.evaluations + evaluations}.values())
        record.status = "running" if pending else evaluations[-1].status
        plan.run.write(record)

    clear_drafts(plan.run.folder)
    pending = list(wanted)
    store(pending)
    with (
        claim(machine.cores(), () if plan.setup.device == "cpu" else machine.gpus()) as claimed,
        Bar(plan.title) as bar,
        closing(run_isolated(plan, claimed, wanted)) as events,
    ):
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


def _summary(plan: Plan, outcome: Outcome) -> str:
    last = outcome.evaluations[-1]
    if last.status == "failed":
        return f"failed. {last.reason}\nIts log is {plan.run.log}"
    if last.status == "incomplete":
        return f"incomplete. {last.reason}"
    scores = [f"{each.split} {pooled(each.cases):.3f}" for each in outcome.evaluations if each.status == "complete"]
    return ", ".join(scores) + (" (already done)" if outcome.skipped else "")
