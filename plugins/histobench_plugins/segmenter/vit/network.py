"""The decoder on a vision transformer's tokens."""

from typing import Any

import torch
from torch import nn

from histobench.api import UserError
from histobench_plugins.segmenter.vit.encoders import Encoder

WIDTH = 96
TAPS = 3


class VitSegmenter(nn.Module):
    """Joins the tokens of a few blocks, and doubles their grid with two convolutions."""

    def __init__(self, encoder: Encoder, window_px: int, depth: int | None, classes: int, normalisation: Any) -> None:
        super().__init__()
        if window_px % encoder.patch_px:
            raise UserError(
                f"method.window_px={window_px} must be a multiple of the encoder's patch, {encoder.patch_px} px."
            )
        kept = min(depth or encoder.depth, encoder.depth)
        encoder.keep(kept)
        self.encoder, self.normalisation = encoder, normalisation
        self.taps = sorted({(kept * (tap + 1) - 1) // TAPS for tap in range(TAPS)})
        self.decoder = nn.Sequential(
            *_convolution(encoder.width * len(self.taps), 2 * WIDTH, 1),
            *_convolution(2 * WIDTH, WIDTH, 3),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            *_convolution(WIDTH, WIDTH // 2, 3),
            nn.Conv2d(WIDTH // 2, classes, 1),
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.decoder(torch.cat(self.encoder(pixels, self.taps), dim=1))


def _convolution(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.GELU()]
