"""How long the rest of a sweep will take."""

import threading
import time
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
        self._finished, self._began, self._told = finished, time.monotonic(), 0

    def tell(self) -> None:
        done, kinds = self._finished(), self._kinds
        if self._told < len(done) < len(kinds):
            left = [kind for index, kind in enumerate(kinds) if index not in done]
            usual = {kind: fmean([s for i, s in done.items() if kinds[i] == kind] or done.values()) for kind in {*left}}
            side_by_side = sum(done.values()) / (time.monotonic() - self._began)
            rest = duration(sum(usual[kind] for kind in left) / side_by_side)
            tell(f"{len(done)} of {len(kinds)} jobs have run. The rest will take about {rest}.")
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


def duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 90
        else f"{seconds / 60:.0f} min"
        if seconds < 5400
        else f"{seconds / 3600:.1f} h"
    )
