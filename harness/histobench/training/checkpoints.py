"""A training's latest state, from which it can carry on."""

import shutil
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from pydantic import BaseModel

from histobench.api.context import Save
from histobench.files import atomic
from histobench.store import Hardware

MAX_SHARE = 0.1
"""Of the training time, at most this goes into saving."""

Curves = dict[str, list[tuple[int, float]]]


class Spent(BaseModel):
    """What a training has cost so far."""

    work_s: float
    shared: bool
    hardware: Hardware | None = None

    def after(self, earlier: "Spent") -> "Spent":
        """A training that moved to another card or precision names them all."""
        hardware = self.hardware
        if earlier.hardware and hardware:
            hardware = _joined_hardware(earlier.hardware, hardware)
        return Spent(work_s=earlier.work_s + self.work_s, shared=earlier.shared or self.shared, hardware=hardware)


def _joined_hardware(earlier: Hardware, later: Hardware) -> Hardware:
    names = {
        key: " + ".join(dict.fromkeys([*getattr(earlier, key).split(" + "), getattr(later, key)]))
        for key in ("device", "name", "backend", "precision")
    }
    return later.model_copy(update=names)


class Progress(Spent):
    step: int
    curves: Curves


class Checkpoints:
    """Saves at most every `every_s`, and writes to disk while training goes on. Neither bears on the result.

    `spent_here` tells the cost in this process. Leaving a `with` block waits for the last checkpoint.
    """

    def __init__(self, folder: Path, every_s: float, spent_here: Callable[[], Spent]) -> None:
        self._folder = folder
        self._every_s = every_s
        self._spent_here = spent_here
        self._due = time.perf_counter() + every_s
        self._earlier: Progress | None = None
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._wait()

    def spent(self) -> Spent:
        return self._spent_here().after(self._earlier) if self._earlier else self._spent_here()

    def resume(self, load: Callable[[Path], None]) -> Progress | None:
        if latest := max(self._folder.glob("step-*"), default=None):
            load(latest / "state")
            self._earlier = Progress.model_validate_json((latest / "progress.json").read_bytes())
            print(f"Resuming after step {self._earlier.step}.")
        return self._earlier

    def is_due(self) -> bool:
        return time.perf_counter() >= self._due and (not self._writing or self._writing.done())

    def save(self, step: int, curves: Curves, save: Save) -> None:
        self._wait()
        began = time.perf_counter()
        older = list(self._folder.glob("step-*"))
        with ExitStack() as unfinished:
            draft = unfinished.enter_context(atomic(self._folder / f"step-{step:012}"))
            (draft / "state").mkdir(parents=True)
            write = save(draft / "state")
            progress = Progress(step=step, curves=curves, **dict(self.spent()))
            self._writing = self._writer.submit(
                self._finish, unfinished.pop_all(), draft, write, progress, older, began
            )

    def _wait(self) -> None:
        """Until the last checkpoint is on disk. What went wrong in writing it is raised here."""
        if self._writing:
            self._writing.result()

    def _finish(
        self, unfinished: ExitStack, draft: Path, write: object, progress: Progress, older: list[Path], began: float
    ) -> None:
        with unfinished:
            if callable(write):
                write()
            (draft / "progress.json").write_text(progress.model_dump_json())
        for folder in older:
            shutil.rmtree(folder)
        done = time.perf_counter()
        self._due = done + max(self._every_s, (done - began) / MAX_SHARE)
