"""The segmenters on encoders that give a pyramid of features."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from histobench.api import Count, Device, Fraction, Positive, Setup, rounded_up
from histobench_plugins.frameworks.hub import safe_settings
from histobench_plugins.segmenter.base import LARGE_WINDOW_PX, SEAMLESS_PX, budgets
from histobench_plugins.segmenter.options import CELL_LOSS
from histobench_plugins.segmenter.pretrained import EncoderDecoder
from histobench_plugins.segmenter.windows import CUT_PX
from histobench_plugins.training.loss_sums import loss_weights

if TYPE_CHECKING:
    from torch import Tensor, nn

RESNET18, RESNET50 = "resnet18.a1_in1k", "resnet50.a1_in1k"
LEAST_PX = 64
SLIM: dict[str, Any] = {"arguments": {"encoder_depth": 4, "decoder_channels": [96, 48, 32, 16]}}
"""A U-Net without its coarsest level, and with fewer channels. It takes half as many steps again in the same time."""
TAKE_ANY_SIZE = "unet", "unetplusplus", "linknet", "fpn", "segformer", "upernet"


def _sizes(name: str, sizes: str) -> dict[str, dict[str, Any]]:
    return {size: {"encoder": name.format(size)} for size in sizes.split()}


@dataclass
class OnPyramid(EncoderDecoder):
    """`encoder` is a name of segmentation-models-pytorch, or else of timm."""

    encoder: str = RESNET18
    mpp: Positive = 2.0
    window_px: Annotated[int, Field(ge=64, multiple_of=32)] = 128
    batch: Annotated[int, Field(ge=2)] = 8  # batch normalisation of a pooled feature needs two
    lr: Positive = 1e-3

    steps = budgets(cpu=800)

    def start(self, setup: Setup) -> Device:
        import_module("histobench_plugins.segmenter.pyramids")
        return super().start(setup)

    def window_for(self, length_px: int) -> int:
        from histobench_plugins.segmenter.pyramids import takes_small_windows

        if not (takes_small_windows(self.encoder) and self._takes_any_size):
            return super().window_for(length_px)
        return max(LEAST_PX, rounded_up(length_px, CUT_PX))

    @property
    def _takes_any_size(self) -> bool:
        return True


@dataclass
class Smp(OnPyramid):
    """Any architecture of segmentation-models-pytorch. `arguments` go to its constructor."""

    architecture: str = "fpn"
    arguments: dict[str, bool | int | float | str | list[int]] = field(default_factory=dict)

    network_options = ("architecture", "encoder")

    def build(self, classes: int, fetch: bool) -> "nn.Module":
        from histobench_plugins.segmenter.pyramids import smp_network

        return smp_network(
            self.architecture, self.encoder, fetch, self.window_px, classes, safe_settings(self.arguments)
        )

    @property
    def _takes_any_size(self) -> bool:
        return self.architecture.lower() in TAKE_ANY_SIZE

    def fused(self, network: "nn.Module") -> "nn.Module":
        from histobench_plugins.segmenter.fusing import fused

        return fused(network)


@dataclass
class UNet(Smp):
    """U-Net, the plain baseline."""

    architecture: str = "unet"
    lr: Positive = 2e-3
    encoder_lr_share: Fraction = 0.5
    predict_px: Annotated[int, Field(ge=64, multiple_of=32)] | None = None
    """It predicts in windows of this side, or of less where the slide ends. Large ones waste less on overlaps."""

    presets = {
        "nuclei": {"predict_px": 512},
        "fast_nuclei": SLIM | {"mpp": 0.35, "window_px": 96},
        "cells": SLIM | {"window_px": 64, "batch": 20, "predict_px": 192},
    }
    definition = "a U-Net"
    references = (
        "Ronneberger et al. (2015). U-Net: convolutional networks for biomedical image segmentation. MICCAI.",
    )

    def usual_windows(self) -> tuple[int, int]:
        """Plain convolutions see only so far. Trained on windows wider than that, they score alike in larger ones."""
        if self._is_plain and not self.arguments and self.window_px >= LARGE_WINDOW_PX:
            return 2 * self.window_px, SEAMLESS_PX
        if self._is_plain and self.predict_px:
            return max(self.predict_px, self.window_px), SEAMLESS_PX
        return super().usual_windows()

    @property
    def _fits_the_slide(self) -> bool:
        return super()._fits_the_slide or bool(self._is_plain and self.predict_px)

    @property
    def _is_plain(self) -> bool:
        return self.architecture == "unet" and self.encoder.startswith("resnet")


@dataclass
class SegFormer(Smp):
    architecture: str = "segformer"
    encoder: str = "mit_b0"

    steps = budgets(cpu=1200)
    presets = _sizes("mit_{}", "b0 b1 b2 b3 b4 b5") | {"paper": {"encoder": "mit_b5"}}
    definition = "a SegFormer"
    references = (
        (
            "Xie et al. (2021). SegFormer: simple and efficient design for semantic segmentation with transformers. "
            "NeurIPS."
        ),
    )


@dataclass
class PoolFormer(Smp):
    """PoolFormer under a feature pyramid."""

    encoder: str = "poolformer_s12"

    presets = _sizes("poolformer_{}", "s12 s24 s36 m36 m48") | {"paper": {"encoder": "poolformer_s36"}}
    definition = "a PoolFormer under a feature pyramid"
    references = ("Yu et al. (2022). MetaFormer is actually what you need for vision. CVPR.",)


@dataclass
class ConvNext(Smp):
    """ConvNeXt under UPerNet."""

    architecture: str = "upernet"
    encoder: str = "convnext_tiny.fb_in1k"
    arguments: dict[str, bool | int | float | str | list[int]] = field(default_factory=lambda: {"decoder_channels": 64})

    steps = budgets(cpu=550)
    presets = _sizes("convnext_{}.fb_in1k", "tiny small base large") | {
        "paper": {"arguments": {"decoder_channels": 512}}
    }
    definition = "a ConvNeXt under a UPerNet decoder"
    references = (
        "Liu et al. (2022). A ConvNet for the 2020s. CVPR.",
        "Xiao et al. (2018). Unified perceptual parsing for scene understanding. ECCV.",
    )

    def usual_windows(self) -> tuple[int, int]:
        """Its decoder pools over the whole window, so neighbours disagree, and the less so the larger they are."""
        if self.encoder.startswith("convnext") and self.window_px >= LARGE_WINDOW_PX:
            return 2 * self.window_px, self.window_px // 4
        return super().usual_windows()


@dataclass
class Fcn(OnPyramid):
    """A dilated encoder, at an eighth of the resolution, under two convolutions."""

    encoder_lr_share: Fraction = 0.5

    steps = budgets(cpu=500)
    presets = _sizes("resnet{}.a1_in1k", "18 50 101") | {
        "paper": {"encoder": RESNET50},
        "cells": {"mpp": 0.4},  # eight pixels must be narrower than a nucleus
    }
    definition = "a fully convolutional network"
    references = ("Long et al. (2015). Fully convolutional networks for semantic segmentation. CVPR.",)

    def build(self, classes: int, fetch: bool) -> "nn.Module":
        from histobench_plugins.segmenter.pyramids import FcnNetwork

        return FcnNetwork(self.encoder, fetch, self.window_px, classes)


PUBLISHED_SIZE = {"width": 256, "pixel_layers": 6, "query_layers": 9, "queries": 100}


@dataclass
class Mask2Former(OnPyramid):
    """Queries that each propose a mask and its class. `matching` is its own loss."""

    width: Annotated[int, Field(ge=32, multiple_of=32)] = 64
    pixel_layers: Count = 2
    query_layers: Count = 3
    queries: Count = 16
    loss: str = "matching"
    split_by: Literal["distance", "border"] | None = "border"  # a query proposes a mask, and no distance
    encoder_lr_share: Fraction = 0.3

    losses = ("matching", *OnPyramid.losses)
    presets = {
        "r50": PUBLISHED_SIZE | {"encoder": RESNET50},
        "swin_t": PUBLISHED_SIZE | {"encoder": "swin_tiny_patch4_window7_224.ms_in1k"},
        "swin_s": PUBLISHED_SIZE | {"encoder": "swin_small_patch4_window7_224.ms_in1k"},
        "paper": PUBLISHED_SIZE | {"encoder": RESNET50, "loss": "matching", "lr": 1e-4},
        "cells": {"loss": f"matching+{CELL_LOSS}"},  # without matching, all queries become one, and the map is flat
    }
    definition = "a Mask2Former"
    references = ("Cheng et al. (2022). Masked-attention mask transformer for universal image segmentation. CVPR.",)

    def start(self, setup: Setup) -> Device:
        import_module("histobench_plugins.segmenter.mask2former")
        return super().start(setup)

    def build(self, classes: int, fetch: bool) -> "nn.Module":
        from histobench_plugins.segmenter.mask2former import DecoderSize, Mask2FormerNetwork

        size = DecoderSize(self.width, self.pixel_layers, self.query_layers, self.queries)
        return Mask2FormerNetwork(self.encoder, fetch, self.window_px, classes, size)

    def loss_of(self, network: Any, logits: "Tensor", labels: "Tensor", target: int) -> "Tensor":
        from histobench_plugins.segmenter.losses import weighted_sum
        from histobench_plugins.segmenter.matching import matching_loss

        weights = loss_weights(self.loss, self.losses)
        own = weights.pop("matching", 0)
        loss = weighted_sum(weights, logits, labels, target)
        return loss + own * matching_loss(network.proposals, labels) if own else loss
