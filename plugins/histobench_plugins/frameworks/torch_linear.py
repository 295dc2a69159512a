"""Linear layers through oneDNN. On AMD's CPUs, torch's own MKL reaches half of its speed in float32."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from histobench.api import Device


def fast_linear(device: Device) -> AbstractContextManager[Any]:
    """For prediction alone, as it gives no gradients. Without AVX-512 there is nothing to gain."""
    gains = (device.kind, device.precision, torch.backends.cpu.get_cpu_capability()) == ("cpu", "float32", "AVX512")
    return OneDnnLinear() if gains else nullcontext()


class OneDnnLinear(TorchFunctionMode):
    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_linear if function is torch.nn.functional.linear else function)(*args, **kwargs or {})


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if input.dtype != torch.float32 or input.ndim < 2 or weight.ndim != 2:
        return torch.nn.functional.linear(input, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(input, weight.contiguous(), bias, "none", [], "")
