"""torch's device and precision."""

import torch

from histobench.api import Device, Setup, UserError


class Cuda(Device):
    def synchronise(self) -> None:
        torch.cuda.synchronize()

    def peak_mb(self) -> float:
        return torch.cuda.max_memory_allocated() / 2**20


def take_device(setup: Setup, mixed_precision: bool) -> Device:
    """Mixed precision is bfloat16 where the hardware has it, float16 on older GPUs, and off on other CPUs."""
    if setup.device != "cpu" and torch.cuda.is_available():
        half = "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
        return Cuda("cuda", torch.cuda.get_device_name(), "torch", half if mixed_precision else "float32")
    if setup.device == "cuda":
        raise UserError(f"device=cuda, but torch {torch.__version__} cannot use this GPU. Install a CUDA build of it.")
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return Device(backend="torch", precision="bfloat16" if mixed_precision and native else "float32")


def autocast(device: Device) -> torch.autocast:
    mixed = device.precision != "float32"
    return torch.autocast(device.kind, getattr(torch, device.precision) if mixed else None, enabled=mixed)
