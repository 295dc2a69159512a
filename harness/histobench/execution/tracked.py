"""A job under a tracker. Whatever goes wrong with the tracker costs a warning, and never a result."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from histobench.api import Tracker, UserError
from histobench.execution.job import Outcome, Report, carry_out, in_locked_run
from histobench.planning.choices import create
from histobench.planning.plan import Plan
from histobench.progress import console
from histobench.store import Choice
from histobench.tracking.jobs import blamed_on, finish, tracked_job


def execute_tracked(plan: Plan, watch: Report = lambda step, values: None) -> Outcome:
    with in_locked_run(plan) as own:
        return _with_tracker(own, own.job.tracker, watch) if own.job.tracker else carry_out(own, watch)


def _with_tracker(plan: Plan, choice: Choice, watch: Report) -> Outcome:
    tracker: Tracker = create("tracker", choice)
    job = tracked_job(plan.model, plan.evaluations[-1], plan.job.name or "")
    working = True

    @contextmanager
    def guarded() -> Iterator[None]:
        nonlocal working
        try:
            with blamed_on(choice.name):
                yield
        except UserError as error:
            working = False
            console.print(f"warning: {error}")

    def report(step: int, values: Mapping[str, float]) -> None:
        if working:
            with guarded():
                tracker.report(job, step, values)
        watch(step, values)

    with guarded():
        where = tracker.start(plan.job.out)
    if not working:
        return carry_out(plan, watch)
    try:
        outcome = carry_out(plan, report)
        with guarded():
            if working and finish(tracker, plan.run, plan.run.read(), plan.evaluations[-1]):
                console.print(f"The tracker '{choice.name}' has it {where}")
        return outcome
    finally:
        with guarded():
            tracker.abandon()
