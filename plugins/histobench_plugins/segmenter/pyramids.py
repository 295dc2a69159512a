"""Networks on the encoders of segmentation-models-pytorch and timm."""

from collections.abc import Mapping
from typing import Any

import segmentation_models_pytorch as smp
import timm
import torch
from torch import nn
from torchvision.models.segmentation.fcn import FCNHead

from histobench_plugins.frameworks.imagenet import IMAGENET
from histobench_plugins.segmenter.segformer import EarlyMixingDecoder


def smp_network(
    architecture: str, encoder: str, fetch: bool, window_px: int, classes: int, arguments: Mapping[str, Any]
) -> nn.Module:
    name, weights, sizes = _for_smp(encoder, fetch, window_px)
    network: Any = smp.create_model(architecture, name, weights, classes=classes, **sizes, **arguments)
    network.normalisation = normalisation_of(network.encoder)
    if isinstance(network, smp.Segformer):
        network.decoder = EarlyMixingDecoder(network.decoder)
    return network


def pyramid(encoder: str, fetch: bool, window_px: int, output_stride: int = 32) -> Any:
    """From pixels to a list of features, finest first, which have `out_channels`."""
    name, weights, sizes = _for_smp(encoder, fetch, window_px)
    return smp.encoders.get_encoder(name, weights=weights, output_stride=output_stride, **sizes)


def normalisation_of(encoder: Any) -> tuple[Any, Any]:
    published = getattr(getattr(encoder, "model", None), "pretrained_cfg", None)
    return (published["mean"], published["std"]) if published else IMAGENET


def takes_small_windows(encoder: str) -> bool:
    published = None if encoder in smp.encoders.encoders else timm.get_pretrained_cfg(encoder.removeprefix("tu-"))
    return not (published and (published.fixed_input_size or published.min_input_size))


class FcnNetwork(nn.Module):
    def __init__(self, encoder: str, fetch: bool, window_px: int, classes: int) -> None:
        super().__init__()
        self.encoder = pyramid(encoder, fetch, window_px, output_stride=8)
        self.head = FCNHead(self.encoder.out_channels[-1], classes)
        self.normalisation = normalisation_of(self.encoder)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(pixels)[-1])


def _for_smp(encoder: str, fetch: bool, window_px: int) -> tuple[str, Any, dict[str, Any]]:
    if encoder in smp.encoders.encoders:
        return encoder, "imagenet" if fetch else None, {}
    name = encoder.removeprefix("tu-")
    if not timm.is_model(name):
        raise ValueError("neither segmentation-models-pytorch nor timm has an encoder of that name.")
    published = timm.get_pretrained_cfg(name)
    return f"tu-{name}", fetch or None, {"img_size": window_px} if published and published.fixed_input_size else {}
