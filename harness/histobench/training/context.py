"""The context that a method is fitted in."""

import math
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from histobench.api import Context, Method, OpenCase, UserError
from histobench.api.context import Save
from histobench.events import Progressed, Reported, Send
from histobench.inference.stream import predict_slide
from histobench.labels import Prediction
from histobench.scoring import counting
from histobench.stopping import sigterm_deferred
from histobench.tasks import TASKS
from histobench.tasks.maps import thresholds
from histobench.tasks.nuclei.rules import overlaps_of
from histobench.training.checkpoints import Checkpoints, Curves
from histobench.training.features import FeatureCache
from histobench.training.judging import Judge

MAX_OVERFLOWS = 10
"""So many float16 steps in a row may overflow. Loss scaling skips them."""


def seed_globals(seed: int) -> None:
    """For plugins that draw from the global generators."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


@dataclass(frozen=True)
class FitContext(Context):
    method: Method
    val: Sequence[OpenCase] = ()
    block_px: int = 2048
    send: Send = lambda event: None
    checkpoints: Checkpoints | None = None
    features: FeatureCache | None = None
    judge: Judge | None = None
    precision: str = "float32"
    curves: Curves = field(default_factory=dict)
    startups_s: list[float] = field(default_factory=list)
    thresholds_chosen: list[float] = field(default_factory=list)
    _overflows: Counter[str] = field(default_factory=Counter)

    def report(self, step: int, **values: float) -> None:
        allowed = MAX_OVERFLOWS if self.precision == "float16" else 0
        for name, value in values.items():
            self._overflows[name] = 0 if math.isfinite(value) else self._overflows[name] + 1
            if math.isfinite(value):
                self.curves.setdefault(name, []).append((step, float(value)))
            elif "loss" in name and self._overflows[name] > allowed:
                raise UserError(f"Training diverged: {name} is {value} at step {step}. Try a lower learning rate.")
        self.send(Reported(step, {name: float(value) for name, value in values.items() if math.isfinite(value)}))
        self.send(Progressed("training", step, self.steps))

    @contextmanager
    def starting_up(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.startups_s.append(time.perf_counter() - began)

    def cached(self, key: str, encode: Callable[[], np.ndarray]) -> np.ndarray:
        return self.features.get(key, encode) if self.features else encode()

    def resumable(self, save: Save, load: Callable[[Path], None]) -> Iterator[int]:
        checkpoints = self.checkpoints
        if earlier := checkpoints and checkpoints.resume(load):
            self.curves.update(earlier.curves)
        with sigterm_deferred() as terminated, checkpoints or nullcontext():
            for step in range(earlier.step + 1 if earlier else 1, self.steps + 1):
                seed_globals(self.seed_at(step))
                yield step
                self.send(Progressed("training", step, self.steps))
                is_last = bool(terminated)
                if checkpoints and (is_last or checkpoints.is_due()):
                    checkpoints.save(step, self.curves, save)
                if is_last:
                    break

    def track[T](self, items: Sequence[T], activity: str) -> Iterator[T]:
        for done, item in enumerate(items):
            if len(items) > 1:  # a single item would only hide the progress of the loop around it
                self.send(Progressed(activity, done, len(items)))
            yield item

    def score(self, step: int) -> float:
        if self.judge:
            value = TASKS[self.task].checkpoint_score(self.judge)
            self.report(step, val_score=value)
            return max(self.judge.merit(value), -sys.float_info.max)
        tallies = [counting.tally(case, prediction, {}) for case, prediction in self._on_val()]
        score = float(np.nan_to_num(TASKS[self.task].usual_value(tallies)))
        self.report(step, val_score=score)
        return score

    def best_threshold(self) -> float:
        return self._chosen(TASKS[self.task].best_threshold(self._on_val()))

    def best_nucleus_threshold(self) -> float:
        found = ((overlaps_of(case, prediction), prediction.nucleus_scores) for case, prediction in self._on_val())
        return self._chosen(thresholds.best_for_nuclei(found))

    def _chosen(self, threshold: float) -> float:
        self.thresholds_chosen.append(threshold)
        return threshold

    def _on_val(self) -> Iterator[tuple[OpenCase, Prediction]]:
        for case in self.track(self.val, "trying on val"):
            yield case, predict_slide(self.method, case.slide, self, self.block_px, case.annotation)
