"""A job under `tracker=wandb`. Whatever goes wrong with W&B costs a warning, and never a result."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from histobench.errors import UserError
from histobench.execution.job import Outcome, Report, carry_out, placed
from histobench.planning.plan import Plan
from histobench.progress import console
from histobench.tracking.client import blamed_on_wandb, destination
from histobench.tracking.jobs import JobRun


def execute_tracked(plan: Plan, watch: Report = lambda step, values: None) -> Outcome:
    with placed(plan) as own:
        return carry_out(own, watch) if own.job.tracker.name == "none" else _with_wandb(own, watch)


def _with_wandb(plan: Plan, watch: Report) -> Outcome:
    tracker, working = plan.job.tracker, True

    @contextmanager
    def guarded() -> Iterator[None]:
        nonlocal working
        try:
            with blamed_on_wandb():
                yield
        except UserError as error:
            working = False
            console.print(f"warning: {error}")

    def report(step: int, values: Mapping[str, float]) -> None:
        if working:
            with guarded():
                run.report(step, values)
        watch(step, values)

    with guarded():
        place = destination(plan.job.out, tracker.project, tracker.entity)
        run = JobRun(place, plan.model, plan.evaluations[-1], plan.job.name or "")
    if not working:
        return carry_out(plan, watch)
    try:
        outcome = carry_out(plan, report)
        with guarded():
            if working and run.finish(plan.run, plan.run.read(), tracker.images):
                console.print(f"W&B has it {place.where}")
        return outcome
    finally:
        with guarded():
            run.close(failed=True)  # still open only if the job or the tracking broke off
