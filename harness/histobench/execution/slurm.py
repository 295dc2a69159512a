"""A job that Slurm stops is queued again."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from submitit import JobEnvironment

from histobench.errors import Terminated, UserError
from histobench.stopping import raising_on


@contextmanager
def requeued_if_stopped() -> Iterator[None]:
    """Slurm preempts with SIGTERM, which submitit ignores. Before a time limit it sends submitit's own signal.

    Either one unwinds the job, which saves a checkpoint. Then submitit's handler queues it again, and exits.
    """
    own = [getattr(signal, f"SIG{JobEnvironment.USR_SIG}")] if "SUBMITIT_FOLDER" in os.environ else []
    try:
        with raising_on(signal.SIGTERM, *own):
            yield
    except Terminated:
        if own and not _was_cancelled(JobEnvironment()):
            try:
                signal.raise_signal(own[0])
            except subprocess.CalledProcessError:  # `scontrol requeue` fails if Slurm has done that itself
                if "JobState=RUNNING" in _scontrol_show(JobEnvironment()):
                    raise
        raise


def queued(sweeps: Path, mark: str) -> list[str]:
    """The ids of the jobs that Slurm still has, among those under `sweeps` whose task names `mark`."""
    tasks = [path for path in sweeps.glob("*/.submitit/*/*_submitted.pkl") if mark.encode() in path.read_bytes()]
    if not (ids := {path.name.split("_")[0] for path in tasks}):
        return []
    listed = subprocess.run(["squeue", "--noheader", "--me", "--format=%F"], capture_output=True, text=True)
    if listed.returncode:
        raise UserError(f"Slurm does not say whether it still has this command's jobs: {listed.stderr.strip()}")
    return sorted(ids.intersection(listed.stdout.split()))


def _was_cancelled(job: JobEnvironment) -> bool:
    """scancel sends SIGTERM too, and that job must stay cancelled."""
    if job.cluster != "slurm":
        return False
    shown = _scontrol_show(job)
    return bool(re.search("JobState=(COMPLETING|CANCELLED)", shown)) and not re.search(r"\bPreemptTime=\d", shown)


def _scontrol_show(job: JobEnvironment) -> str:
    return subprocess.run(["scontrol", "show", "job", job.job_id], capture_output=True, text=True).stdout
