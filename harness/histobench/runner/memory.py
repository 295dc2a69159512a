"""How a process that computes treats its memory."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def reuse_freed_memory() -> None:
    """glibc hands large buffers back at once, and faulting them in again took a third of a training step."""
    if platform.libc_ver()[0] == "glibc":
        for setting in M_TRIM_THRESHOLD, M_MMAP_THRESHOLD:
            ctypes.CDLL(None).mallopt(setting, 2**30)
