"""Which of this user's jobs compute on which cores and GPUs of this machine.

Each job keeps a locked file that lists what it uses. The system lifts the lock when the job dies, however it dies.
"""

import os
import socket
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from histobench.files import writable_cache


@dataclass(frozen=True)
class Claim:
    """A job's cores, and its GPU if it has one. `neighbours` gains a line for each job that ran beside it."""

    cores: frozenset[str]
    gpu: str | None
    neighbours: Path

    def was_shared(self, device: str) -> bool:
        """Whether another job has used the same cores or, for "cuda", the same GPU."""
        own = {self.gpu} if device == "cuda" else self.cores
        return not own.isdisjoint(self.neighbours.read_text().split())


@contextmanager
def claim(cores: Sequence[int], gpus: Sequence[str]) -> Iterator[Claim]:
    """Take the least used of `gpus`, and tell the jobs that are running."""
    folder = _folder()
    own = folder / f"{os.getpid()}-{uuid.uuid4().hex[:8]}.uses"
    alive = FileLock(own.with_suffix(".alive"))
    guard = FileLock(folder / "claims.lock")
    with guard:
        others = {path: path.read_text() for path in folder.glob("*.uses") if _still_running(path)}
        gpu = min(gpus, key=lambda gpu: sum(gpu in uses.split() for uses in others.values()), default=None)
        mine = Claim(frozenset(map(str, cores)), gpu, own.with_suffix(".neighbours"))
        uses = " ".join([*mine.cores, *filter(None, [gpu])]) + "\n"
        own.write_text(uses)
        mine.neighbours.write_text("".join(others.values()))
        for other in others:
            with other.with_suffix(".neighbours").open("a") as neighbours:
                neighbours.write(uses)
        alive.acquire()
    try:
        yield mine
    finally:
        with guard:
            alive.release()
            _still_running(own)


def _folder() -> Path:
    """In the cache or, if that is read-only, among the user's temporary files."""
    if cache := writable_cache():
        return cache / "jobs" / socket.gethostname()
    with warnings.catch_warnings(action="ignore"):  # that $XDG_RUNTIME_DIR is not set
        return platformdirs.user_runtime_path("histobench", ensure_exists=True)


def _still_running(uses: Path) -> bool:
    """Clears away the files of a job that has ended."""
    try:
        with FileLock(uses.with_suffix(".alive"), timeout=0):
            pass
    except Timeout:
        return True
    for suffix in ".neighbours", ".alive", ".uses":
        uses.with_suffix(suffix).unlink(missing_ok=True)
    return False
