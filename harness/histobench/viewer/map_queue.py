"""The maps that the browser is waiting for, made one at a time by workers that keep their models loaded."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from histobench.errors import Terminated, UserError
from histobench.events import Failed, Progressed
from histobench.execution.isolation import Worker, new_worker
from histobench.files import cache_folder, digest, trim_folder
from histobench.labels.maps import Map
from histobench.tasks.overlays import open_map
from histobench.viewer.cases import NotReady, Urgency

CACHE_BYTES, TRIM_EVERY_S = 5e9, 60
MAX_WORKERS, IDLE_S = 4, 60
PATIENCE_S, FORGOTTEN_S = 3, 120
"""The browser asks for what it shows several times a second, or once a minute from a tab in the background."""


class Maker(NamedTuple):
    """Orders with the same maker share a worker."""

    name: str
    uses_gpu: bool = False
    threads: int | None = None


@dataclass
class _Wanted:
    maker: Maker
    work: Callable[..., None]
    asked: float = 0
    shown: float = -math.inf
    """When it was last wanted at once."""
    progress: Progressed = Progressed("waiting for its turn", 0, 0)  # noqa: RUF009
    failure: str = ""

    @property
    def is_shown(self) -> bool:
        return time.monotonic() - self.shown < PATIENCE_S


class MapQueue:
    """Its workers end with the process."""

    def __init__(self) -> None:
        self._folder, self._trimmed = cache_folder() / "views", -math.inf
        self._orders: dict[Path, _Wanted] = {}
        self._workers: dict[Maker, tuple[Worker, contextlib.ExitStack]] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, daemon=True).start()

    def map(self, key: object, maker: Maker, work: Callable[[Path], Callable[..., None]], urgency: Urgency) -> Map:
        """The cache's map for the key. Until `work(path)` has made it, NotReady is raised."""
        path = self._folder / f"{digest(key)}.tif"
        with self._changed:
            with contextlib.suppress(OSError, UserError):  # one that is missing or damaged is made
                os.utime(path)
                return open_map(path)
            order = self._orders.setdefault(path, _Wanted(maker, work(path)))
            if order.failure:
                raise UserError(self._orders.pop(path).failure)
            order.asked = time.monotonic()
            order.shown = order.asked if urgency == "now" else order.shown
            self._changed.notify()
            raise NotReady(*order.progress)

    def _serve(self) -> None:
        while True:
            with self._changed:
                found = self._changed.wait_for(self._next, IDLE_S)
            if not found:  # a worker holds memory, and counts as a neighbour of the jobs that are timed
                for maker in list(self._workers):
                    self._dismiss(maker)
                continue
            path, order = found
            try:
                if self._make(order):
                    with self._changed:
                        del self._orders[path]
            except (OSError, Terminated) as error:
                order.failure = f"It could not be made: {error if isinstance(error, OSError) else 'it was stopped'}."
                self._dismiss(order.maker)

    def _next(self) -> tuple[Path, _Wanted] | None:
        """The first of those that are on the screen, or else the first of all."""
        recent = time.monotonic() - FORGOTTEN_S
        self._orders = {path: order for path, order in self._orders.items() if order.asked > recent}
        waiting = [(path, order) for path, order in self._orders.items() if not order.failure]
        return min(waiting, key=lambda each: not each[1].is_shown, default=None)

    def _make(self, order: _Wanted) -> bool:
        """Long work that is not on the screen gives way to what is."""
        if (began := time.monotonic()) - self._trimmed > TRIM_EVERY_S:
            trim_folder(self._folder, CACHE_BYTES)
            self._trimmed = began
        order.progress = Progressed("starting", 0, 0)
        for event in self._worker(order.maker).run(order.work):
            if isinstance(event, Progressed):
                order.progress = event
            elif isinstance(event, Failed):
                order.failure = event.reason
            is_long = order.progress.total and time.monotonic() - began > 5 * PATIENCE_S
            others = [each for each in list(self._orders.values()) if each.is_shown and not each.failure]
            if order.failure or (is_long and others and not order.is_shown):
                self._dismiss(order.maker)
                return False
        return True

    def _worker(self, maker: Maker) -> Worker:
        if maker not in self._workers:
            if len(self._workers) >= MAX_WORKERS:
                self._dismiss(next(iter(self._workers)))
            stack = contextlib.ExitStack()
            (log := self._folder / "log.txt").parent.mkdir(parents=True, exist_ok=True)
            self._workers[maker] = stack.enter_context(new_worker(maker.uses_gpu, maker.threads, log)), stack
        self._workers[maker] = self._workers.pop(maker)  # the last to be used is the last to go
        return self._workers[maker][0]

    def _dismiss(self, maker: Maker) -> None:
        if maker in self._workers:
            self._workers.pop(maker)[1].close()
