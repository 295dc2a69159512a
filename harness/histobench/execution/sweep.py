"""Many jobs: all are checked first, the finished ones are skipped, and a launcher runs the others."""

import dataclasses
import json
import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from pydantic import BaseModel

from histobench.api import Device, UserError
from histobench.board.publish import write_results
from histobench.execution.current import make_current
from histobench.execution.estimates import Estimates
from histobench.execution.isolation import run_isolated
from histobench.execution.job import Outcome
from histobench.execution.reuse import is_finished
from histobench.execution.slurm import queued, requeued_if_stopped
from histobench.execution.standards import keep_standards
from histobench.execution.tracked import execute_tracked
from histobench.execution.worker import tell_device
from histobench.files import digest, write_text
from histobench.machine.hardware import driver_problem, gpus, require_gpu
from histobench.planning.data import notes_of
from histobench.planning.job import Job
from histobench.planning.plan import Plan, Planner
from histobench.progress import console, tell, tell_notes
from histobench.store import migrate, runs_in

BOARD_PAUSE_S = 0.2
"""For each run in a folder, a sweep works this long before it writes the board again."""
WITHOUT_EFFECT = ("sweep", "threads", "workers", "checkpoint_s", "cache_gb", "block_px", "tracker")
"""Two jobs that differ only in these keys are the same job."""


class Launcher(Protocol):
    @property
    def is_remote(self) -> bool:
        """Whether jobs run on other machines, which may have GPUs where this one has none."""

    @property
    def gives_gpus(self) -> bool:
        """Whether a job that can use a GPU is given one."""

    def launch(self, work: Callable[[int], None], needs_gpu: Sequence[bool]) -> None:
        """Call `work` with each index of `needs_gpu`."""


class Receipt(BaseModel):
    """Where a job's result is, and how long the job took."""

    run: Path
    evaluation: str
    is_complete: bool
    seconds: float = 0


def run_sweep(jobs: Sequence[Job], launcher: Launcher | None = None) -> list[Receipt | None]:
    """A receipt for each job, unless the launcher lost it. Without a launcher, they run in turn from this process."""
    remote = bool(launcher and launcher.is_remote)
    if any(job.device == "cuda" for job in jobs) and not remote:
        require_gpu()
    if launcher and launcher.gives_gpus:  # a job must not hold a card, and then train on the CPU
        jobs = [job.model_copy(update={"device": "cuda"}) if job.can_use_gpu else job for job in jobs]
    for out in {job.out for job in jobs}:
        migrate(out)
    planner = Planner()
    plans = [planner.plan(job, "cuda" if job.can_use_gpu and (remote or gpus()) else "cpu") for job in jobs]
    tell_notes(list(dict.fromkeys(note for plan in plans for note in notes_of(plan.facts))), "in the runs' records")
    keep_standards(plans)
    finished = {index: execute_tracked(plan) for index, plan in enumerate(plans) if is_finished(plan)}
    make_current(list(finished.values()))
    receipts: dict[int, Receipt | None] = {index: _receipt(outcome) for index, outcome in finished.items()}
    if pending := [index for index in range(len(plans)) if index not in finished]:
        sweeps = jobs[0].out / ".sweeps"
        launched = _launch([jobs[index] for index in pending], [plans[index] for index in pending], launcher, sweeps)
        receipts.update(zip(pending, launched, strict=True))
    return [receipts[index] for index in range(len(plans))]


def _launch(jobs: list[Job], plans: list[Plan], launcher: Launcher | None, sweeps: Path) -> list[Receipt | None]:
    """Jobs and receipts pass through a folder. It stays if this command is killed, because a cluster's jobs go on."""
    remote = bool(launcher and launcher.is_remote)
    if remote:
        _refuse_duplicates(sweeps, jobs)
    folder = sweeps / f"jobs-{uuid4().hex[:12]}"
    folder.mkdir(parents=True)
    (folder / "board").touch()
    for number, job in enumerate(jobs):
        write_text(folder / f"{number}.job", job.model_dump_json())
    work = partial(_run_job, folder, count=len(jobs), side_by_side=bool(launcher), is_remote=remote)
    estimates = Estimates(plans, partial(_seconds, folder))
    if launcher:
        with estimates.watching():
            launcher.launch(work, [job.can_use_gpu for job in jobs])
    else:
        for number in range(len(jobs)):
            work(number)
            estimates.tell()
    receipts = [_read_receipt(folder, number) for number in range(len(jobs))]
    if all(receipts):
        shutil.rmtree(folder)
    return receipts


def plan_here(job: Job) -> Plan:
    """A GPU that is visible may still be of no use to the method, so that is asked in a process of its own."""
    planner = Planner()
    if job.device == "cuda" and job.can_use_gpu:
        require_gpu()
    if job.can_use_gpu and (problem := driver_problem()):
        tell(f"warning: {job.method.name} runs on the CPU, because {problem}")
    plan = planner.plan(job, "cuda" if job.can_use_gpu and gpus() else "cpu")
    if plan.setup.device == "cpu" or is_finished(plan):
        return plan
    with closing(run_isolated(tell_device, plan, Path(os.devnull))) as events:
        device = next(events)
    if not isinstance(device, Device) or device.kind != "cpu":
        return plan
    if device.why_not_gpu:
        tell(f"warning: {plan.title} runs on the CPU, because {device.why_not_gpu}")
    return dataclasses.replace(planner.plan(job, "cpu"), setup=plan.setup)


def _refuse_duplicates(sweeps: Path, jobs: Sequence[Job]) -> None:
    def settings(job: str | bytes) -> str:
        return digest({key: value for key, value in json.loads(job).items() if key not in WITHOUT_EFFECT})

    wanted = {settings(job.model_dump_json()) for job in jobs}
    for folder in sweeps.glob("jobs-*"):
        unfinished = (path for path in folder.glob("*.job") if not path.with_suffix(".done").exists())
        is_alike = any(settings(path.read_bytes()) in wanted for path in unfinished)
        if is_alike and (ids := " ".join(queued(sweeps, folder.name))):
            raise UserError(
                f"Slurm still has jobs of an earlier command for these runs, and they go on by themselves. "
                f"Repeat the command when they have ended, or after `scancel {ids}`."
            )


def _run_job(folder: Path, number: int, count: int, side_by_side: bool, is_remote: bool) -> None:
    if side_by_side:
        console.is_interactive = False  # the bars of several jobs would overwrite each other
    job = Job.model_validate_json((folder / f"{number}.job").read_bytes())
    began = time.monotonic()
    with requeued_if_stopped():
        outcome = execute_tracked(plan_here(job))
        make_current([outcome])
    write_text(folder / f"{number}.done", _receipt(outcome, time.monotonic() - began).model_dump_json())
    if len(_seconds(folder)) < count:
        _update_board(job.out, folder / "board")
    elif is_remote:  # the command that waits for a cluster may have been stopped
        write_results(job.out)


def _update_board(out: Path, mark: Path) -> None:
    """So that the board follows a sweep, at a small share of its cost. `mark` has the time of the last update."""
    if time.time() - mark.stat().st_mtime > BOARD_PAUSE_S * len(runs_in(out)):
        mark.touch()
        with suppress(UserError):  # dataset.yaml may be half edited. The sweep's last board tells of that
            write_results(out)


def _receipt(outcome: Outcome, seconds: float = 0) -> Receipt:
    evaluation = outcome.evaluations[-1].id
    return Receipt(run=outcome.run.folder, evaluation=evaluation, is_complete=outcome.is_complete, seconds=seconds)


def _read_receipt(folder: Path, number: int) -> Receipt | None:
    path = folder / f"{number}.done"
    return Receipt.model_validate_json(path.read_bytes()) if path.exists() else None


def _seconds(folder: Path) -> dict[int, float]:
    receipts = {int(path.stem): _read_receipt(folder, int(path.stem)) for path in folder.glob("[0-9]*.done")}
    return {number: receipt.seconds for number, receipt in receipts.items() if receipt}
