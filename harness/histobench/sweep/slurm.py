"""What Slurm needs beyond Hydra's launcher: no GPU for jobs that use none, and a new place after preemption."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from omegaconf import DictConfig
from submitit import JobEnvironment

from histobench.errors import Terminated
from histobench.runner.job import Job
from histobench.runner.stopping import raising_on

GPU_KEYS = ("gpus_per_node", "gpus_per_task", "cpus_per_gpu", "mem_per_gpu")


def by_device(overrides: list[str], jobs: Sequence[Job], launcher: DictConfig) -> list[list[str]]:
    """The sweeps to launch in turn. All jobs of one ask for the same, so methods that use no GPU get their own."""
    asked = [key for key in GPU_KEYS if launcher.get(key)] + ["gres"] * ("gpu" in (launcher.get("gres") or ""))
    no_gpu = [f"hydra.launcher.{key}=null" for key in asked]
    on_gpu = dict.fromkeys(job.method.name for job in jobs if job.can_use_gpu)
    on_cpu = dict.fromkeys(job.method.name for job in jobs if job.method.name not in on_gpu)
    rest = [each for each in overrides if not each.startswith("method=")]
    if not on_gpu:
        return [overrides + no_gpu]
    if not (asked and on_cpu) or rest == overrides:
        return [overrides]
    return [[*rest, f"method={','.join(on_cpu)}", *no_gpu], [*rest, f"method={','.join(on_gpu)}"]]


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
            signal.raise_signal(own[0])
        raise


def _was_cancelled(job: JobEnvironment) -> bool:
    """scancel sends SIGTERM too, and that job must stay cancelled."""
    if job.cluster != "slurm":
        return False
    shown = subprocess.run(["scontrol", "show", "job", job.job_id], capture_output=True, text=True).stdout
    return bool(re.search("JobState=(COMPLETING|CANCELLED)", shown)) and not re.search(r"\bPreemptTime=\d", shown)
