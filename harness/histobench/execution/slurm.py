"""A job that Slurm stops is queued again."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from submitit import JobEnvironment

from histobench.errors import Terminated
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
            signal.raise_signal(own[0])
        raise


def _was_cancelled(job: JobEnvironment) -> bool:
    """scancel sends SIGTERM too, and that job must stay cancelled."""
    if job.cluster != "slurm":
        return False
    shown = subprocess.run(["scontrol", "show", "job", job.job_id], capture_output=True, text=True).stdout
    return bool(re.search("JobState=(COMPLETING|CANCELLED)", shown)) and not re.search(r"\bPreemptTime=\d", shown)
