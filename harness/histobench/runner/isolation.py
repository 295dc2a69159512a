"""A fresh process for each job, so that frameworks, memory peaks and crashes stay apart."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Generator
from multiprocessing import Pipe

from histobench.records import Evaluation
from histobench.runner.events import Event, Failed
from histobench.runner.machine import gpus
from histobench.runner.plan import Plan
from histobench.runner.sharing import Claim

ENVIRONMENT = {
    # glibc hands large buffers back at once, and faulting them in again took a third of a training step.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "GOMP_SPINCOUNT": "10000",  # idle threads soon give way, which jobs that share cores need
    "PYTHONHASHSEED": "0",
}
THREAD_LIMITS = ("OMP", "MKL", "OPENBLAS", "NUMBA")


def run_isolated(plan: Plan, claim: Claim, evaluations: list[Evaluation]) -> Generator[Event, None, None]:
    """The job's events. The last is always `Failed`, with how the process ended: stop reading once you have all."""
    ours, theirs = Pipe()
    # -P keeps the working folder off the import path, where a `datasets` folder would shadow libraries.
    command = [sys.executable, "-P", "-u", "-X", "faulthandler", "-m", "histobench.runner.worker", str(theirs.fileno())]
    with (
        ours,
        plan.run.log.open("ab") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[theirs.fileno()],
            env=_environment(plan, claim),
            process_group=0,
        ) as process,
    ):
        theirs.close()
        try:
            with contextlib.suppress(EOFError, ConnectionError):
                ours.send((plan, claim, evaluations))
                while True:
                    if ours.poll(1):
                        yield ours.recv()
                    elif process.poll() is not None:  # its own children may still hold the pipe open
                        break
            yield Failed(_ending(process.wait()))
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _environment(plan: Plan, claim: Claim) -> dict[str, str]:
    threads = str(plan.job.threads or len(claim.cores))
    own = {f"{library}_NUM_THREADS": threads for library in THREAD_LIMITS}
    own |= {"TF_NUM_INTRAOP_THREADS": threads, "OPENCV_FOR_THREADS_NUM": threads}
    if claim.gpu is None or len(gpus()) > 1:
        own["CUDA_VISIBLE_DEVICES"] = claim.gpu or ""
    return ENVIRONMENT | dict(os.environ) | own


def _ending(code: int) -> str:
    if code == -signal.SIGKILL:
        return "The job was killed (SIGKILL), most likely for want of memory."
    return f"The job crashed: {signal.strsignal(-code)}." if code < 0 else f"The job exited early, with code {code}."
