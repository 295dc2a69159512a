"""SIGTERM, which is how a scheduler takes a job's node away. Training ends its step, saves, and only then stops."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from histobench.errors import Terminated


@contextmanager
def raising_on(*signals: int) -> Iterator[None]:
    """The first of these signals raises `Terminated`. Later ones must not break off the tidying up."""
    heard = []

    def handle(number: int, frame: Any) -> None:
        heard.append(number)
        if len(heard) == 1:
            raise Terminated

    with _handling(signals, handle):
        yield


@contextmanager
def sigterm_deferred() -> Iterator[list[int]]:
    """Yields the SIGTERMs that have come. If there are any when the block ends, the process dies of one."""
    heard: list[int] = []
    try:
        with _handling((signal.SIGTERM,), lambda number, frame: heard.append(number)):
            yield heard
    finally:
        if heard:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)


@contextmanager
def _handling(signals: tuple[int, ...], handler: Callable[[int, Any], None]) -> Iterator[None]:
    can_hear = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in signals if can_hear}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
