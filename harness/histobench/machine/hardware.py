"""The machine that a job runs on, asked without any framework."""

import ctypes
import os
import platform
import re
import resource
import sys
from functools import cache
from pathlib import Path
from uuid import UUID

from histobench.api import Device, UserError
from histobench.discovery.libraries import libraries
from histobench.store import Hardware

NO_DEVICE = 100


@cache
def gpus() -> tuple[str, ...]:
    """The NVIDIA GPUs and MIG slices that this process may use, by UUID: under Slurm, every job's is number 0."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return ()
    count = ctypes.c_int()
    card = ctypes.create_string_buffer(16)
    own = ctypes.create_string_buffer(16)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return ()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if all(name.startswith("MIG-") for name in listed):  # the driver shows a process only one slice of a card
        return tuple(listed)
    return tuple(
        f"{'GPU' if own.raw == card.raw else 'MIG'}-{UUID(bytes=own.raw)}"
        for index in range(count.value)
        if not (driver.cuDeviceGetUuid(card, index) or driver.cuDeviceGetUuid_v2(own, index))
    )


def driver_problem() -> str:
    """Why NVIDIA's driver does not start, where it is installed and has a card."""
    try:
        code = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        return ""
    return "" if code in (0, NO_DEVICE) else f"NVIDIA's driver fails to start, with error {code}. See `nvidia-smi`."


def require_gpu() -> None:
    if not gpus():
        cause = driver_problem() or "this machine has no NVIDIA GPU that can be used."
        raise UserError(f"This job is to run on a GPU, but {cause} To do without one, give device=cpu.")


def cores() -> list[int]:
    """The cores that this process may use."""
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


def hardware(device: Device) -> Hardware:
    name = device.name
    if not name:
        name = _gpu_name() if device.kind == "cuda" else _read_proc("cpuinfo", "model name") or platform.machine()
    threads = min(len(cores()), int(os.environ["OMP_NUM_THREADS"]))
    return Hardware(device=device.kind, name=name, cores=threads, backend=device.backend, precision=device.precision)


def _gpu_name() -> str:
    name = ctypes.create_string_buffer(b"GPU", 256)
    if gpus():
        ctypes.CDLL("libcuda.so.1").cuDeviceGetName(name, len(name), 0)
    return name.value.decode()


def peak_mb() -> float:
    """The most memory that this process has held."""
    if sys.platform == "linux":  # there, getrusage would report the parent's peak when that is higher
        return int(_read_proc("self/status", "VmHWM").split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def packages() -> dict[str, str]:
    """The versions of Python and of the distributions whose modules are loaded."""
    loaded = {module.partition(".")[0].lower() for module in list(sys.modules)}
    versions = {"python": platform.python_version()}
    versions |= {each.name: each.version for each in libraries().values() if loaded & each.modules}
    return dict(sorted(versions.items()))


def _read_proc(file: str, key: str) -> str:
    path = Path("/proc") / file
    found = re.search(rf"^{key}\s*:\s*(.*)$", path.read_text(), re.M) if path.exists() else None
    return found[1] if found else ""
