"""Batches that other processes make ahead of their step."""

import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing.context import ForkContext, ForkProcess
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

AHEAD_PER_WORKER = 2


class _Worker(ForkProcess):
    terminate = ForkProcess.kill  # it ignores SIGTERM, and a pool that has lost one worker waits for the others to end


class _Forking(ForkContext):
    Process = _Worker


class Prefetcher[T]:
    """The workers are forked, so they share the images that are already decoded, and `make` need not be pickled."""

    def __init__(self, make: Callable[[int, int], T], workers: int) -> None:
        self._depth = AHEAD_PER_WORKER * workers
        self._ahead: dict[tuple[int, int], Future[T]] = {}
        self._pool = ProcessPoolExecutor(workers, _Forking(), _start_worker, (make,))
        threads = cv2.getNumThreads()
        cv2.setNumThreads(1)  # a fork copies no threads, and OpenCV would wait for its own for ever
        self._pool.submit(int).result()  # the first task forks them all
        cv2.setNumThreads(threads)

    def get(self, step: int, size: int) -> T:
        keys = [(step + ahead, size) for ahead in range(self._depth + 1)]
        for key in self._ahead.keys() - keys:
            self._ahead[key].cancel()
        self._ahead = {key: self._ahead.get(key) or self._pool.submit(_work, *key) for key in keys}
        return self._ahead.pop(keys[0]).result()


_make: Callable[[int, int], Any]


def _start_worker(make: Callable[[int, int], Any]) -> None:
    global _make
    _make = make
    threadpool_limits(1)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm signals every process, and the last step needs its batch


def _work(step: int, size: int) -> Any:
    return _make(step, size)
