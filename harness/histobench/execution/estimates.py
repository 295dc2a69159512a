"""How long the rest of a sweep will take."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean

from histobench.planning.plan import Plan
from histobench.progress import tell

POLL_S = 2


class Estimates:
    """A job is taken to last as long as the finished ones of its method and steps, or else as long as their mean.

    `finished` gives the seconds of each finished job, by its index.
    """

    def __init__(self, plans: Sequence[Plan], finished: Callable[[], Mapping[int, float]]) -> None:
        self._kinds = [(plan.model.recipe.method.name, plan.model.recipe.steps, len(plan.folds)) for plan in plans]
        self._finished = finished
        self._began = time.monotonic()
        self._told = 0

    def tell(self) -> None:
        done = self._finished()
        if not self._told < len(done) < len(self._kinds):
            return
        left = Counter(kind for index, kind in enumerate(self._kinds) if index not in done)
        left_s = 0.0
        for kind, count in left.items():
            alike = [seconds for index, seconds in done.items() if self._kinds[index] == kind]
            left_s += count * fmean(alike or done.values())
        side_by_side = sum(done.values()) / (time.monotonic() - self._began)
        rest = _duration(left_s / side_by_side)
        tell(f"{len(done)} of {len(self._kinds)} jobs have run. The rest will take about {rest}.")
        self._told = len(done)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """For jobs that finish in other processes."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(POLL_S):
                self.tell()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
