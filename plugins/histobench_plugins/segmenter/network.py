"""A network on its device, between uint8 pixels and scores."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook

from histobench.api import Device
from histobench_plugins.frameworks.imagenet import IMAGENET
from histobench_plugins.frameworks.torch_device import autocast, device_of, upload, without_gradients
from histobench_plugins.frameworks.torch_linear import fast_linear

MAX_BATCH_PX = 2**20
"""So many pixels outrun the host on any GPU, and more would only be wasted on a block's last batch."""
BYTES_PER_PX = 2**13
"""Of a GPU's memory. The largest built-in networks need about a quarter of this."""


class NetworkOnDevice:
    """A network's `normalisation`, if it has one, is its RGB mean and standard deviation, from 0 to 1.

    `fuse` gives a faster network that predicts the same. `batch_px` is how many pixels to predict at once: on a CPU,
    single windows are as fast as any batch.
    """

    def __init__(
        self, network: nn.Module, device: Device, fuse: Callable[[nn.Module], nn.Module] = lambda network: network
    ) -> None:
        self.network = _channels_last(network.to(device.kind))
        self.device, self._fuse = device, fuse
        self._fused: nn.Module | None = None
        self._mean, self._std = upload(255 * torch.tensor(getattr(network, "normalisation", IMAGENET)), device.kind)
        self._dtypes: set[torch.dtype | None] = set()
        memory = torch.cuda.get_device_properties().total_memory if device.kind == "cuda" else 0
        self.batch_px = min(MAX_BATCH_PX, memory // BYTES_PER_PX)

    def logits(self, rgb: np.ndarray) -> Tensor:
        """For training: (n, classes, height, width) float32, from (n, height, width, 3) uint8."""
        self._fused = None
        return self._logits(self.network, rgb)

    @without_gradients()
    def probabilities(self, rgb: np.ndarray, flip_average: bool = False) -> Tensor:
        """As `logits`, and still on the device; with `flip_average`, the mean over the windows' four flips."""
        if self._fused is None:
            self._fused = _channels_last(self._fuse(self.network.eval()))
        with fast_linear(self.device):
            scores = probabilities_of(self._logits(self._fused, rgb).contiguous())
            for axes in [(1,), (2,), (1, 2)] if flip_average else []:
                flipped = probabilities_of(self._logits(self._fused, np.flip(rgb, axes).copy()))
                scores += flipped.flip([axis + 1 for axis in axes])
        return scores.div_(4) if flip_average else scores

    def device_used(self) -> Device:
        """Where the weights lie, and the coarsest type that a layer has given."""
        halves = [name for name in ("bfloat16", "float16") if getattr(torch, name) in self._dtypes]
        return device_of(next(self.network.parameters(), self._mean), halves[0] if halves else "float32")

    def save(self, path: Path) -> None:
        safetensors.torch.save_file(on_host(self.network.state_dict()), path)

    def load(self, path: Path) -> None:
        self.restore(safetensors.torch.load_file(path))

    def restore(self, weights: dict[str, Tensor]) -> None:
        self.network.load_state_dict(weights)
        self._fused = None

    def _logits(self, network: nn.Module, rgb: np.ndarray) -> Tensor:
        width = rgb.shape[2]  # whole rows are normalised several times as fast as pixels of three values
        rows = upload(rgb, self.device.kind).flatten(2).float().sub_(self._mean.repeat(width))
        pixels = rows.div_(self._std.repeat(width)).view(rgb.shape).permute(0, 3, 1, 2)
        with autocast(self.device):
            logits = (network(pixels) if self._dtypes else self._noting_dtypes(network, pixels)).float()
        return enlarged(logits, pixels)

    def _noting_dtypes(self, network: nn.Module, pixels: Tensor) -> Tensor:
        with register_module_forward_hook(lambda _, inputs, output: self._dtypes.add(getattr(output, "dtype", None))):
            return network(pixels)


def enlarged(logits: Tensor, pixels: Tensor) -> Tensor:
    if logits.shape[2:] == pixels.shape[2:]:
        return logits
    return nn.functional.interpolate(logits, pixels.shape[2:], mode="bilinear")


def probabilities_of(logits: Tensor) -> Tensor:
    return logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(dim=1)


def on_host(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A copy that safetensors can write."""
    return {name: each.to("cpu", copy=True, memory_format=torch.contiguous_format) for name, each in tensors.items()}


def _channels_last(network: nn.Module) -> nn.Module:
    """The pixels come channels last, and kernels that do not are copied at each use."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    return network
