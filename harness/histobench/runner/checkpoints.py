"""A training's latest state, from which it can carry on."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from histobench.files import atomic

MAX_SHARE = 0.1
"""Of the training time, at most this goes into saving."""


class Progress(BaseModel):
    step: int
    work_s: float
    shared: bool
    curves: dict[str, list[tuple[int, float]]]


class Checkpoints:
    """Saves at most every `every_s`. When it saves has no bearing on the result."""

    def __init__(self, folder: Path, every_s: float, was_shared: Callable[[], bool]) -> None:
        self._folder, self._every_s, self._was_shared = folder, every_s, was_shared
        self._began = time.perf_counter()
        self._due = self._began + every_s
        self.earlier = Progress(step=0, work_s=0, shared=False, curves={})

    def resume(self, load: Callable[[Path], None]) -> Progress:
        if latest := max(self._folder.glob("step-*"), default=None):
            load(latest / "state")
            self.earlier = Progress.model_validate_json((latest / "progress.json").read_bytes())
            print(f"Resuming after step {self.earlier.step}.")
        return self.earlier

    def save_if_due(self, step: int, curves: dict[str, list[tuple[int, float]]], save: Callable[[Path], None]) -> None:
        if (now := time.perf_counter()) < self._due:
            return
        older = list(self._folder.glob("step-*"))
        work_s, shared = self.earlier.work_s + now - self._began, self.earlier.shared or self._was_shared()
        with atomic(self._folder / f"step-{step:012}") as draft:
            (draft / "state").mkdir(parents=True)
            save(draft / "state")
            progress = Progress(step=step, work_s=work_s, shared=shared, curves=curves)
            (draft / "progress.json").write_text(progress.model_dump_json())
        for folder in older:
            shutil.rmtree(folder)
        done = time.perf_counter()
        self._due = done + max(self._every_s, (done - now) / MAX_SHARE)
