"""The frozen encoder and the head, on their device."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from histobench.api import Device
from histobench_plugins.encoders.networks import Encoder
from histobench_plugins.frameworks.torch_device import autocast, upload, without_gradients
from histobench_plugins.frameworks.torch_linear import fast_linear

Cache = Callable[[str, Callable[[], np.ndarray]], np.ndarray]


class Head(nn.Module):
    """Each token is projected, and then classified beside its means over squares of `pools` tokens."""

    def __init__(self, channels: int, width: int, pools: Sequence[int], dropout: float, classes: int) -> None:
        super().__init__()
        self.pools, self.dropout = pools, dropout
        self.projection = nn.Linear(channels, width)
        self.classifier = nn.Sequential(
            nn.Linear(width * (1 + len(pools)), width), nn.GELU(), nn.Linear(width, classes)
        )

    def project(self, tokens: Tensor) -> Tensor:
        """From (n, rows, columns, channels) to (n, width, rows, columns)."""
        weights = self.projection.weight.T
        if self.training:  # a window's channels are dropped in the weights, which are fewer than its tokens
            weights = weights * nn.functional.dropout(weights.new_ones(len(tokens), len(weights), 1), self.dropout)
        projected = (tokens.flatten(1, 2) @ weights).float() + self.projection.bias
        return nn.functional.gelu(projected).mT.unflatten(2, tokens.shape[1:3])

    def classify(self, projected: Tensor) -> Tensor:
        """To (n, classes, rows, columns) logits."""
        rows, columns = projected.shape[2:]
        means = [_means(rows, side, projected) @ projected @ _means(columns, side, projected).T for side in self.pools]
        return self.classifier(torch.cat([projected, *means], dim=1).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _means(length: int, side: int, like: Tensor) -> Tensor:
    """The matrix of a running mean. It is many times as fast as torch's pooling, and repeats its sums on a GPU."""
    places = torch.arange(length, device=like.device)
    near = ((places[:, None] - places).abs() <= side // 2).float()
    return near / near.sum(dim=1, keepdim=True)


class Network(nn.Module):
    def __init__(
        self, encoder: Encoder, side_px: int, taps: list[int], normalisation: Any, head: Head, device: Device
    ) -> None:
        super().__init__()
        self.encoder, self.head = encoder.requires_grad_(False), head
        self.side_px, self.taps, self.normalisation, self.device = side_px, taps, normalisation, device
        self._mean, self._std = upload(255 * torch.tensor(normalisation), device.kind)
        self.to(device.kind).eval()

    @without_gradients()
    def encode(self, rgb: np.ndarray) -> Tensor:
        """From (n, side, side, 3) uint8 to (n, rows, columns, channels) float16: the tapped blocks side by side."""
        pixels = ((upload(rgb, self.device.kind) - self._mean) / self._std).permute(0, 3, 1, 2)
        with autocast(self.device), fast_linear(self.device):
            blocks = self.encoder(pixels, self.taps)
        return torch.cat([each.permute(0, 2, 3, 1).half() for each in blocks], dim=3)

    def cached(self, rgb: np.ndarray, cache: Cache) -> np.ndarray:
        """As `encode`, on the host."""
        key = hashlib.sha256(rgb.tobytes()).hexdigest()
        return cache(f"{self._signature} {rgb.shape} {key}", lambda: self.encode(rgb).cpu().numpy())

    def project(self, tokens: Tensor) -> Tensor:
        with autocast(self.device):
            return self.head.project(tokens.to(getattr(torch, self.device.precision)))

    def scores(self, projected: Tensor) -> Tensor:
        """To (n, classes, height, width) probabilities."""
        shares = self.head.classify(projected).softmax(dim=1).contiguous()
        return nn.functional.interpolate(shares, scale_factor=self.encoder.patch_px, mode="bilinear")

    @cached_property
    def _signature(self) -> str:
        """The answer to noise. It changes with the weights, the normalisation, the taps and the libraries' rounding."""
        noise = np.random.default_rng(0).integers(256, size=(1, self.side_px, self.side_px, 3), dtype=np.uint8)
        return hashlib.sha256(self.encode(noise).cpu().numpy().tobytes()).hexdigest()
