"""Wall-clock time, with the device synchronised."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from histobench.api import Device, Method, Setup
from histobench.discovery.code import imported_modules
from histobench.machine import hardware as machine
from histobench.machine.sharing import Claim
from histobench.memory import importing_for_good
from histobench.store import Cost, Hardware

FRAMEWORKS = ("keras", "torch", "tensorflow", "jax", "onnxruntime")


@dataclass
class Span:
    seconds: float = 0.0


@dataclass(frozen=True)
class Clock:
    """The clock of a method that has been started, and has taken `device`."""

    method: Method
    device: Device
    startup_s: float
    claim: Claim

    @contextmanager
    def timing(self) -> Iterator[Span]:
        span = Span()
        self.device.synchronise()
        began = time.perf_counter()
        yield span
        self.device.synchronise()
        span.seconds = time.perf_counter() - began

    def hardware(self) -> Hardware:
        device = self.method.device_used() or self.device
        if not device.backend:
            imported = imported_modules(type(self.method))
            backend = "-".join(name for name in FRAMEWORKS if name in imported) or "numpy"
            device = replace(device, backend=backend, precision="")
        return machine.hardware(device)

    def was_shared(self) -> bool:
        return self.claim.was_shared(self.device.kind)

    def cost(self, work_s: float, warmup_s: float = 0.0) -> Cost:
        return Cost(
            work_s=work_s,
            startup_s=self.startup_s,
            warmup_s=warmup_s,
            peak_mb=machine.peak_mb(),
            peak_gpu_mb=self.device.peak_mb(),
            hardware=self.hardware(),
            shared=self.was_shared(),
            packages=machine.packages(),
        )


def start(method: Method, setup: Setup, claim: Claim) -> Clock:
    began = time.perf_counter()
    with importing_for_good():
        device = method.start(setup)
    return Clock(method, device, time.perf_counter() - began, claim)
