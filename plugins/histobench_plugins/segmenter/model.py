"""A network on its device, between uint8 pixels and scores."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

from histobench.api import Device
from histobench_plugins.frameworks.torch_device import autocast
from histobench_plugins.segmenter.normalisation import IMAGENET


class Model:
    """A network's `normalisation`, if it has one, is its RGB mean and standard deviation, from 0 to 1."""

    def __init__(self, network: nn.Module, device: Device) -> None:
        self.network = network.to(device.kind)
        self.device = device
        for layer in network.modules():  # the pixels come channels last, and kernels that do not are copied at each use
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
        self._mean, self._std = 255 * torch.tensor(getattr(network, "normalisation", IMAGENET), device=device.kind)

    def logits(self, rgb: np.ndarray) -> torch.Tensor:
        """(n, classes, side, side) float32, from (n, side, side, 3) uint8."""
        pixels = ((torch.from_numpy(rgb).to(self.device.kind) - self._mean) / self._std).permute(0, 3, 1, 2)
        with autocast(self.device):
            logits = self.network(pixels).float()
        if logits.shape[2:] == pixels.shape[2:]:
            return logits
        return nn.functional.interpolate(logits, pixels.shape[2:], mode="bilinear")

    def probabilities(self, rgb: np.ndarray, flip_average: bool = False) -> np.ndarray:
        """(n, side, side, classes) float32; with `flip_average`, the mean over the windows' four flips."""
        self.network.eval()
        flips = [(), (1,), (2,), (1, 2)] if flip_average else [()]
        with torch.no_grad():
            scores = self.logits(np.concatenate([np.flip(rgb, axes) for axes in flips])).softmax(dim=1)
        flipped = np.split(scores.permute(0, 2, 3, 1).cpu().numpy(), len(flips))
        return np.mean([np.flip(each, axes) for each, axes in zip(flipped, flips, strict=True)], axis=0)

    def weights(self) -> dict[str, torch.Tensor]:
        """A copy of them, on the CPU."""
        return {name: value.to("cpu", copy=True).contiguous() for name, value in self.network.state_dict().items()}

    def save(self, path: Path) -> None:
        safetensors.torch.save_file(self.weights(), path)

    def load(self, path: Path) -> None:
        self.network.load_state_dict(safetensors.torch.load_file(path))
