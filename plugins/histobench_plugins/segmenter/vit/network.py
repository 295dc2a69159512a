"""The decoder on a vision transformer's tokens."""

from typing import Any

import torch
from torch import nn

from histobench_plugins.encoders.networks import Encoder

WIDTH = 96
TAPS = 3


class VitSegmenter(nn.Module):
    """Joins the tokens of a few blocks, and doubles their grid with two convolutions."""

    def __init__(self, encoder: Encoder, classes: int, normalisation: Any) -> None:
        super().__init__()
        self.encoder, self.normalisation = encoder, normalisation
        self.patch_px: int = encoder.patch_px
        self.taps = sorted({(encoder.depth * (tap + 1) - 1) // TAPS for tap in range(TAPS)})
        self.decoder = nn.Sequential(
            *_convolution(encoder.width * len(self.taps), 2 * WIDTH, 1),
            *_convolution(2 * WIDTH, WIDTH, 3),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            *_convolution(WIDTH, WIDTH // 2, 3),
            nn.Conv2d(WIDTH // 2, classes, 1),
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """A window that is no multiple of the patch is padded to one."""
        height, width = pixels.shape[2:]
        if not (height % self.patch_px or width % self.patch_px):
            return self.decoder(torch.cat(self.encoder(pixels, self.taps), dim=1))
        padded = nn.functional.pad(pixels, (0, -width % self.patch_px, 0, -height % self.patch_px), "replicate")
        return nn.functional.interpolate(self(padded), padded.shape[2:], mode="bilinear")[..., :height, :width]


def _convolution(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.GELU()]
