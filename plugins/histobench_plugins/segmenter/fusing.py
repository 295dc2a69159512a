"""Linear layers in a row, joined for prediction. The network's function stays the same, up to rounding."""

import copy
from typing import Any

import torch
from segmentation_models_pytorch.base.modules import Conv2dReLU
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoderBlock
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from histobench_plugins.frameworks.torch_device import upload
from histobench_plugins.segmenter.segformer import EarlyMixingDecoder

DOUBLING = torch.tensor([[0.0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])
"""Along one axis: which of a kernel's three taps see a doubled pixel, from each of the four outputs that it reaches."""


def fused(network: nn.Module) -> nn.Module:
    """A copy of a network in evaluation mode. It shares the weights that it leaves as they are."""
    network = copy.deepcopy(network, {id(each): each for each in [*network.parameters(), *network.buffers()]})
    for part in list(network.modules()):
        if isinstance(part, Conv2dReLU):
            _fold_normalisation(part, "0", "1")
        elif isinstance(part, BasicBlock | Bottleneck):
            for number in "123":
                _fold_normalisation(part, f"conv{number}", f"bn{number}")
    for name, part in list(network.named_modules()):
        if isinstance(part, EarlyMixingDecoder):
            part.fixed_kernels = part.kernels()
        elif isinstance(part, UnetDecoderBlock) and FusedUnetBlock.fits(part):
            network.set_submodule(name, FusedUnetBlock(part))
    return network.eval()


def _fold_normalisation(part: nn.Module, convolution: str, normalisation: str) -> None:
    first, second = getattr(part, convolution, None), getattr(part, normalisation, None)
    if type(first) is nn.Conv2d and type(second) is nn.BatchNorm2d and second.track_running_stats:
        part.add_module(convolution, fuse_conv_bn_eval(first, second))
        part.add_module(normalisation, nn.Identity())


class FusedUnetBlock(nn.Module):
    """Doubling each pixel and then convolving is one transposed convolution, with 4 products a pixel and not 9."""

    @staticmethod
    def fits(block: Any) -> bool:
        return block.interpolation_mode == "nearest" and isinstance(block.attention1.attention, nn.Identity)

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block, self._kernels = block, None

    def forward(self, coarse: Tensor, height: int, width: int, skip_connection: Tensor | None = None) -> Tensor:
        if (height, width) != (2 * coarse.shape[2], 2 * coarse.shape[3]):
            return self.block(coarse, height, width, skip_connection)
        convolution, *rest = self.block.conv1
        doubling, skipping = self._kernels = self._kernels or _split(convolution.weight, coarse.shape[1])
        features = functional.conv_transpose2d(coarse, doubling, convolution.bias, stride=2, padding=1)
        if skip_connection is not None and skip_connection.shape[1]:
            features += functional.conv2d(skip_connection, skipping, padding=1)
        for layer in *rest, self.block.conv2, self.block.attention2:
            features = layer(features)
        return features


def _split(kernel: Tensor, doubled: int) -> Any:
    """The transposed kernel for the first `doubled` channels, and the plain one for the others."""
    taps = upload(DOUBLING, kernel.device)
    transposed = torch.einsum("ay,oiyx,bx->ioab", taps, kernel[:, :doubled], taps)
    return [each.contiguous(memory_format=torch.channels_last) for each in (transposed, kernel[:, doubled:])]
