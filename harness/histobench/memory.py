"""How a process that computes treats its memory."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def reuse_freed_memory() -> None:
    """glibc hands large buffers back at once, and faulting them in again took a third of a training step."""
    if platform.libc_ver()[0] == "glibc":
        for setting in M_TRIM_THRESHOLD, M_MMAP_THRESHOLD:
            ctypes.CDLL(None).mallopt(setting, 2**30)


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
