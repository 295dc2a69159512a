"""A network on its device, between uint8 pixels and scores."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

from histobench.api import Device
from histobench_plugins.frameworks.torch_device import autocast

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


class Model:
    def __init__(self, network: nn.Module, device: Device) -> None:
        self.network = network.to(device.kind)
        self.device = device
        self._mean, self._std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=device.kind)

    def logits(self, rgb: np.ndarray) -> torch.Tensor:
        """(n, classes, side, side) float32, from (n, side, side, 3) uint8."""
        pixels = ((torch.from_numpy(rgb).to(self.device.kind) - self._mean) / self._std).permute(0, 3, 1, 2)
        with autocast(self.device):
            logits = self.network(pixels).float()
        if logits.shape[2:] == pixels.shape[2:]:
            return logits
        return nn.functional.interpolate(logits, pixels.shape[2:], mode="bilinear")

    def probabilities(self, rgb: np.ndarray) -> np.ndarray:
        """(n, side, side, classes) float32."""
        self.network.eval()
        with torch.no_grad():
            return self.logits(rgb).softmax(dim=1).permute(0, 2, 3, 1).cpu().numpy()

    def weights(self) -> dict[str, torch.Tensor]:
        """A copy of them, on the CPU."""
        return {name: value.to("cpu", copy=True).contiguous() for name, value in self.network.state_dict().items()}

    def save(self, path: Path) -> None:
        safetensors.torch.save_file(self.weights(), path)

    def load(self, path: Path) -> None:
        self.network.load_state_dict(safetensors.torch.load_file(path))
