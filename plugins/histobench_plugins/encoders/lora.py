"""Low-rank adaptation (LoRA; Hu et al., 2022): the published weights stay, and attention learns small additions."""

import re
from typing import Any

from torch import Tensor, nn


def add_adapters(encoder: nn.Module, rank: int) -> None:
    """Freeze the encoder, and give each linear layer of its attention a `lora`. It computes as before until trained."""
    for name, layer in list(encoder.requires_grad_(False).named_modules()):
        if isinstance(layer, nn.Linear) and re.search("attn|attention", name):
            down = nn.Linear(layer.in_features, rank, bias=False)
            up = nn.Linear(rank, layer.out_features, bias=False)
            nn.init.zeros_(up.weight)
            layer.add_module("lora", nn.Sequential(down, up))
            layer.register_forward_hook(_adapted)


def _adapted(layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    return output + layer.lora(inputs[0])
