"""A plain vision transformer as a segmenter."""

from typing import Any

import timm
import torch
from torch import nn

from histobench.api import UserError

WIDTH = 96
TAPS = 3


class VitSegmenter(nn.Module):
    """Joins the tokens of a few blocks, and doubles their grid with two convolutions."""

    def __init__(self, encoder: str, fetch: bool, window_px: int, depth: int, classes: int) -> None:
        super().__init__()
        vit: Any = timm.create_model(encoder, pretrained=fetch, num_classes=0, img_size=window_px)
        self.encoder = vit
        patch_px = self.encoder.patch_embed.patch_size[0]
        if window_px % patch_px:
            raise UserError(f"method.window_px={window_px} must be a multiple of the encoder's patch, {patch_px} px.")
        self.encoder.blocks = self.encoder.blocks[:depth]
        kept = len(self.encoder.blocks)
        self.taps = sorted({(kept * (tap + 1) - 1) // TAPS for tap in range(TAPS)})
        self.decoder = nn.Sequential(
            *_convolution(self.encoder.embed_dim * len(self.taps), 2 * WIDTH, 1),
            *_convolution(2 * WIDTH, WIDTH, 3),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            *_convolution(WIDTH, WIDTH // 2, 3),
            nn.Conv2d(WIDTH // 2, classes, 1),
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        grids = self.encoder.forward_intermediates(pixels, indices=self.taps, norm=True, intermediates_only=True)
        return self.decoder(torch.cat(grids, dim=1))


def _convolution(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.GELU()]
