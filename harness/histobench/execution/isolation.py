"""A fresh process for each job, so that frameworks, memory peaks and crashes stay apart."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from histobench.errors import Terminated
from histobench.events import Failed
from histobench.machine.hardware import cores, gpus
from histobench.machine.sharing import Claim, claim
from histobench.planning.plan import Plan

ENVIRONMENT = {
    "GOMP_SPINCOUNT": "10000",  # idle threads soon give way, which jobs that share cores need
    "PYTHONHASHSEED": "0",
}
THREAD_LIMITS = ("OMP", "MKL", "OPENBLAS", "NUMBA")
GRACE_S = 25
"""For a last checkpoint. Slurm kills a job 30 s after SIGTERM, unless it is set otherwise."""


@dataclass(frozen=True)
class Worker:
    process: subprocess.Popen[bytes]
    connection: Connection
    claim: Claim

    def run(self, work: Callable[..., None]) -> Iterator[object]:
        """What `work(send)` sends. If it raises, or the process ends, the last is `Failed`."""
        with contextlib.suppress(EOFError, ConnectionError):
            self.connection.send(work)
            while True:
                if self.connection.poll(1):
                    if (event := self.connection.recv()) is None:
                        return
                    yield event
                elif self.process.poll() is not None:  # its own children may still hold the pipe open
                    break
        if self.process.wait() == -signal.SIGTERM:
            raise Terminated
        yield Failed(_exit_reason(self.process.returncode))


def run_isolated(work: Callable[..., None], plan: Plan, log_path: Path) -> Generator[object, None, None]:
    """What `work(plan, claim, send)` sends, from a worker of its own."""
    with new_worker(plan.setup.device != "cpu", plan.job.threads, log_path) as worker:
        yield from worker.run(partial(work, plan, claim=worker.claim))


@contextlib.contextmanager
def new_worker(uses_gpu: bool, threads: int | None, log_path: Path) -> Iterator[Worker]:
    ours, theirs = Pipe()
    # -P keeps the working folder off the import path, where a `datasets` folder would shadow libraries.
    python = [sys.executable, "-P", "-u", "-X", "faulthandler"]
    with (
        ours,
        log_path.open("ab") as log,
        claim(cores(), gpus() if uses_gpu else ()) as claimed,
        subprocess.Popen(
            [*python, "-m", "histobench.execution.worker", str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[theirs.fileno()],
            env=_environment(str(threads or len(claimed.cores)), claimed),
            process_group=0,
        ) as process,
    ):
        theirs.close()
        try:
            yield Worker(process, ours, claimed)
        finally:
            _stop(process, ours)


def _stop(process: subprocess.Popen[bytes], events: Connection) -> None:
    """Let it save a checkpoint, then kill it with all that it started."""
    try:
        process.terminate()
        deadline = time.monotonic() + GRACE_S
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.005)
            with contextlib.suppress(ConnectionError):
                if events.poll():  # a full pipe would hold it up
                    os.read(events.fileno(), 2**20)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _environment(threads: str, claim: Claim) -> dict[str, str]:
    own = {f"{library}_NUM_THREADS": threads for library in THREAD_LIMITS}
    own |= {"TF_NUM_INTRAOP_THREADS": threads, "OPENCV_FOR_THREADS_NUM": threads}
    if claim.gpu is None or len(gpus()) > 1:
        own["CUDA_VISIBLE_DEVICES"] = claim.gpu or ""
    return ENVIRONMENT | dict(os.environ) | own


def _exit_reason(code: int) -> str:
    if code == -signal.SIGKILL:
        return "The job was killed (SIGKILL), most likely for want of memory."
    return f"The job crashed: {signal.strsignal(-code)}." if code < 0 else f"The job exited early, with code {code}."
