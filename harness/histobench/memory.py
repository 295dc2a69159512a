"""How a process that computes treats its memory."""

import atexit
import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def reuse_freed_memory() -> None:
    """glibc hands large buffers back at once, and faulting them in again took a third of a training step."""
    for setting in M_TRIM_THRESHOLD, M_MMAP_THRESHOLD:
        _set_malloc(setting, 2**30)


def share_freed_memory() -> None:
    """glibc gives each thread a heap of its own, and a cache that they fill in turn would come to fill each."""
    _set_malloc(M_ARENA_MAX, 1)


def _set_malloc(setting: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(setting, value)


@contextmanager
def collector_paused() -> Iterator[None]:
    """While a million objects are made that are no garbage, the collector would only walk them again and again."""
    restore = gc.enable if gc.isenabled() else gc.disable
    gc.disable()
    try:
        yield
    finally:
        restore()


@contextmanager
def importing_for_good() -> Iterator[None]:
    """A framework's modules never become garbage, so the collector is spared them from now on."""
    with collector_paused():
        yield
        gc.freeze()
    atexit.register(gc.unfreeze)  # else Triton reports what is still frozen as leaked
