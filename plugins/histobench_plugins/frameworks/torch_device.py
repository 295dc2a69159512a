"""torch's device and precision, and transfers that do not wait for it."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from histobench.api import Device, Setup, UserError


class Cuda(Device):
    def synchronise(self) -> None:
        torch.cuda.synchronize()

    def peak_mb(self) -> float:
        return torch.cuda.max_memory_allocated() / 2**20


def take_device(setup: Setup, mixed_precision: bool) -> Device:
    """Mixed precision is bfloat16 where the hardware has it, float16 on older GPUs, and off on other CPUs."""
    mixed_precision = mixed_precision and not setup.full_precision
    obstacle = "" if setup.device == "cpu" else _cuda_obstacle()
    if setup.device != "cpu" and not obstacle:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats its sums only with this
        torch.backends.cudnn.allow_tf32 = False  # else float32 would be rounded to 10 bits in convolutions
        half = "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
        return Cuda("cuda", torch.cuda.get_device_name(), "torch", half if mixed_precision else "float32")
    reason = ""
    if obstacle:
        reason = (
            f"torch {torch.__version__} cannot use this GPU: {obstacle.rstrip('.')}. "
            "Update the driver, or install a build of torch for this card and its driver, from pytorch.org."
        )
    if setup.device == "cuda":
        raise UserError(f"This job is to run on a GPU, but {reason}")
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    precision = "bfloat16" if mixed_precision and native else "float32"
    return Device(backend="torch", precision=precision, why_not_gpu=reason)


def _cuda_obstacle() -> str:
    """A card can be visible though this build has no kernels for it, as CUDA 13's have none for a V100."""
    with warnings.catch_warnings(record=True) as said:  # of a driver that is too old, torch only warns
        warnings.simplefilter("always")
        is_available = torch.cuda.is_available()
    if not is_available:
        return str(said[0].message).partition(" (Triggered")[0] if said else "it finds no CUDA device"
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return ""


def require_determinism(device: Device, required: bool) -> None:
    """Left to itself, a GPU adds up in any order, and cuDNN picks its kernels by timing them. A CPU always repeats."""
    if device.kind != "cpu":
        torch.use_deterministic_algorithms(required)
        torch.backends.cudnn.deterministic = required
        torch.backends.cudnn.benchmark = not required
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


@contextmanager
def without_gradients() -> Iterator[None]:
    """It is the gradients of resizing that do not repeat, so prediction is spared torch's slow stand-in for it."""
    if required := torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(False)
    try:
        with torch.no_grad():
            yield
    finally:
        if required:
            torch.use_deterministic_algorithms(True)


def autocast(device: Device) -> torch.autocast:
    kind = "cpu" if device.kind == "meta" else device.kind
    mixed = device.precision != "float32"
    return torch.autocast(kind, getattr(torch, device.precision) if mixed else None, enabled=mixed)


def device_of(tensor: Tensor, precision: str) -> Device:
    """Where a tensor lies. If something has let a GPU round float32 to TF32 again, that is the precision."""
    if not tensor.is_cuda:
        return Device(tensor.device.type, "", "torch", precision)
    settings = torch.backends.cudnn.conv, torch.backends.cuda.matmul  # type: ignore[attr-defined]
    rounded = precision == "float32" and any(each.fp32_precision == "tf32" for each in settings)
    return Device("cuda", torch.cuda.get_device_name(tensor.device), "torch", "tf32" if rounded else precision)


def upload(array: np.ndarray | Tensor, device: torch.device | str) -> Tensor:
    """A copy to a GPU would first wait for all its queued work, unless it comes from pinned memory."""
    tensor = torch.as_tensor(array)
    return (tensor.pin_memory() if torch.device(device).type == "cuda" else tensor).to(device, non_blocking=True)


class Download:
    """A tensor on its way to the host. The copy is queued behind the device's work, and only `wait` waits for it."""

    def __init__(self, tensor: Tensor) -> None:
        self._copy = tensor.detach().to("cpu", non_blocking=True)
        self._arrival = torch.cuda.current_stream().record_event() if tensor.is_cuda else None

    def has_arrived(self) -> bool:
        return self._arrival is None or self._arrival.query()

    def wait(self) -> np.ndarray:
        if self._arrival is not None:
            self._arrival.synchronize()
        return self._copy.numpy()
