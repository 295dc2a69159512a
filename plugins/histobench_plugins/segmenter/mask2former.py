"""Mask2Former (Cheng et al., 2022): the decoders of transformers, on any pyramid."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from torch import nn
from torch.overrides import TorchFunctionMode

from histobench_plugins.frameworks.torch_device import upload
from histobench_plugins.segmenter.matching import Proposals
from histobench_plugins.segmenter.pyramids import normalisation_of, pyramid

LEVELS = 4


class DecoderSize(NamedTuple):
    width: int
    pixel_layers: int
    query_layers: int
    queries: int


class Mask2FormerNetwork(nn.Module):
    """Gives class logits for each pixel. `proposals` holds what each layer's queries proposed on the way."""

    def __init__(self, encoder: str, fetch: bool, window_px: int, classes: int, size: DecoderSize) -> None:
        super().__init__()
        self.encoder = pyramid(encoder, fetch, window_px)
        self.normalisation = normalisation_of(self.encoder)
        self.decoder = _decoder(size, self.encoder.out_channels[-LEVELS:], classes)
        self.proposals: list[Proposals] = []

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        levels = self.encoder(pixels)[-LEVELS:]
        # The pixel decoder has no dropout. All that it would do in training mode is to fetch a check from the GPU.
        with _Uploading():
            features = self.decoder.model.pixel_level_module.decoder.eval()(levels)
        layers = self.decoder.model.transformer_module(features.multi_scale_features, features.mask_features)
        self.proposals = [
            Proposals(self.decoder.class_predictor(queries.transpose(0, 1)).float(), masks.float())
            for queries, masks in zip(layers.intermediate_hidden_states, layers.masks_queries_logits, strict=True)
        ]
        classes, masks = self.proposals[-1]
        return (torch.einsum("nqc,nqhw->nchw", classes.softmax(dim=2)[..., :-1], masks.sigmoid()).float() + 1e-6).log()


class _Uploading(TorchFunctionMode):
    """The library makes small tensors of sizes straight on the device, and each would wait for the GPU."""

    def __torch_function__(self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        options = dict(kwargs or {})
        if function in (torch.tensor, torch.as_tensor) and (device := options.pop("device", None)):
            return upload(function(*args, **options), device)
        return function(*args, **options)


def _decoder(size: DecoderSize, channels: list[int], classes: int) -> Any:
    """The library sizes its decoders by a backbone of its own, so it is given a stand-in, which is then dropped."""
    stages = [f"stage{level + 1}" for level in range(LEVELS)]
    settings: dict[str, Any] = {
        "backbone_config": transformers.AutoConfig.for_model(
            "resnet", hidden_sizes=list(channels), depths=[1] * LEVELS, out_features=stages
        ),
        **dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim"], size.width),
        "encoder_feedforward_dim": 4 * size.width,
        "dim_feedforward": 8 * size.width,
        "num_attention_heads": size.width // 32,
        "encoder_layers": size.pixel_layers,
        "decoder_layers": size.query_layers + 1,
        "num_queries": size.queries,
        "num_labels": classes,
    }
    model = transformers.Mask2FormerForUniversalSegmentation(transformers.Mask2FormerConfig(**settings))
    del model.model.pixel_level_module.encoder
    return model
