"""SegFormer's decoder, with the weights and the function of segmentation-models-pytorch's, for far less work."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class EarlyMixingDecoder(nn.Module):
    """Projecting, enlarging and mixing are all linear, so each level is mixed while it is still small.

    Where the weights no longer change, `fixed_kernels` can keep what `kernels` gives.
    """

    def __init__(self, decoder: Any) -> None:
        super().__init__()
        self.mlp_stage, self.fuse_stage = decoder.mlp_stage, decoder.fuse_stage
        self.fixed_kernels: list[tuple[Tensor, Tensor]] = []

    def kernels(self) -> list[tuple[Tensor, Tensor]]:
        """For each level, coarsest first: the weight and the bias that project and mix it at once."""
        mixing = self.fuse_stage[0]
        shares = mixing.weight.flatten(1).chunk(len(self.mlp_stage), 1)
        bias = 0 if mixing.bias is None else mixing.bias / len(shares)
        return [
            ((share @ stage.linear.weight)[..., None, None], share @ stage.linear.bias + bias)
            for stage, share in zip(self.mlp_stage, shares, strict=True)
        ]

    def forward(self, features: list[Tensor]) -> Tensor:
        size = tuple(side // 4 for side in features[0].shape[2:])
        levels = []
        for level, (weight, bias) in zip(features[::-1], self.fixed_kernels or self.kernels(), strict=False):
            mixed = functional.conv2d(level.contiguous(memory_format=torch.channels_last), weight, bias)
            levels.append(mixed if mixed.shape[2:] == size else functional.interpolate(mixed, size, mode="bilinear"))
        total, *others = levels
        for other in others:
            total += other
        _, normalisation, activation = self.fuse_stage
        return activation(normalisation(total))
