"""The maps that the browser is waiting for, made one at a time by workers that keep their models loaded."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
    """Requests with the same maker share a worker."""

    name: str
    uses_gpu: bool = False
    threads: int | None = None


@dataclass
class _Request:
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
        self._folder = cache_folder() / "views"
        self._trimmed = -math.inf
        self._requests: dict[Path, _Request] = {}
        self._workers: dict[Maker, tuple[Worker, contextlib.ExitStack]] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, daemon=True).start()

    def map(self, key: object, maker: Maker, work: Callable[..., None], urgency: Urgency) -> Map:
        """The cache's map for the key. Until `work(path, send)` has made it, NotReady is raised."""
        path = self._folder / f"{digest(key)}.tif"
        with self._changed:
            with contextlib.suppress(OSError, UserError):  # one that is missing or damaged is made
                os.utime(path)
                return open_map(path)
            request = self._requests.setdefault(path, _Request(maker, partial(work, path)))
            if request.failure:
                raise UserError(self._requests.pop(path).failure)
            request.asked = time.monotonic()
            if urgency == "now":
                request.shown = request.asked
            self._changed.notify()
            raise NotReady(*request.progress)

    def _serve(self) -> None:
        while True:
            with self._changed:
                found = self._changed.wait_for(self._next, IDLE_S)
            if not found:  # a worker holds memory, and counts as a neighbour of the jobs that are timed
                for maker in list(self._workers):
                    self._dismiss(maker)
                continue
            path, request = found
            try:
                if self._make(request):
                    with self._changed:
                        del self._requests[path]
            except (OSError, Terminated) as error:
                request.failure = f"It could not be made: {error if isinstance(error, OSError) else 'it was stopped'}."
                self._dismiss(request.maker)

    def _next(self) -> tuple[Path, _Request] | None:
        """The first of those that are on the screen, or else the first of all."""
        recent = time.monotonic() - FORGOTTEN_S
        self._requests = {path: request for path, request in self._requests.items() if request.asked > recent}
        waiting = [(path, request) for path, request in self._requests.items() if not request.failure]
        return min(waiting, key=lambda each: not each[1].is_shown, default=None)

    def _make(self, request: _Request) -> bool:
        """Long work that is not on the screen gives way to what is."""
        if (began := time.monotonic()) - self._trimmed > TRIM_EVERY_S:
            trim_folder(self._folder, CACHE_BYTES)
            self._trimmed = began
        request.progress = Progressed("starting", 0, 0)
        for event in self._worker(request.maker).run(request.work):
            if isinstance(event, Progressed):
                request.progress = event
            elif isinstance(event, Failed):
                request.failure = event.reason
            is_long = request.progress.total and time.monotonic() - began > 5 * PATIENCE_S
            others = [each for each in list(self._requests.values()) if each.is_shown and not each.failure]
            if request.failure or (is_long and others and not request.is_shown):
                self._dismiss(request.maker)
                return False
        return True

    def _worker(self, maker: Maker) -> Worker:
        if maker not in self._workers:
            if len(self._workers) >= MAX_WORKERS:
                self._dismiss(next(iter(self._workers)))
            stack = contextlib.ExitStack()
            self._folder.mkdir(parents=True, exist_ok=True)
            worker = stack.enter_context(new_worker(maker.uses_gpu, maker.threads, self._folder / "log.txt"))
            self._workers[maker] = worker, stack
        self._workers[maker] = self._workers.pop(maker)  # the last to be used is the last to go
        return self._workers[maker][0]

    def _dismiss(self, maker: Maker) -> None:
        if maker in self._workers:
            self._workers.pop(maker)[1].close()
