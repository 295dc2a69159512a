"""The built-in segmenters."""

from abc import abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from histobench.api import Count, Device, Fraction, Positive, Setup, UserError
from histobench_plugins.segmenter.base import Segmenter

if TYPE_CHECKING:
    from torch import nn


@dataclass
class EncoderDecoder(Segmenter):
    """A network whose `encoder` has published weights. Those learn at `encoder_lr_share` of the rate."""

    encoder: str = ""
    pretrained: bool = True
    encoder_lr_share: Fraction = 0.1

    @abstractmethod
    def build(self, classes: int, fetch: bool) -> "nn.Module":
        """The network, with the encoder's published weights if `fetch`."""

    def network(self, classes: int) -> "nn.Module":
        try:
            return self.build(classes, fetch=False)
        except (KeyError, RuntimeError) as error:
            raise UserError(f"The encoder '{self.encoder}' cannot be built: {str(error)[:200]}") from error

    def network_to_train(self, classes: int) -> "nn.Module":
        network = self.network(classes)  # first without weights, so that a wrong name is not blamed on the download
        if not self.pretrained:
            return network
        try:
            return self.build(classes, fetch=True)
        except Exception as error:  # each hub client has errors of its own
            raise UserError(
                f"The pretrained weights of '{self.encoder}' could not be fetched ({type(error).__name__}). "
                "Check the connection to huggingface.co, or train from scratch with pretrained=false."
            ) from error

    def lr_of(self, parameter: str) -> float:
        return self.lr * (self.encoder_lr_share if self.pretrained and parameter.startswith("encoder.") else 1)


@dataclass
class Smp(EncoderDecoder):
    """An architecture of segmentation-models-pytorch. An encoder `tu-NAME` is timm's NAME."""

    architecture: str = ""
    window_px: Annotated[int, Field(ge=64, multiple_of=32)] = 256

    def start(self, setup: Setup) -> Device:
        import_module("segmentation_models_pytorch")
        return super().start(setup)

    def build(self, classes: int, fetch: bool) -> "nn.Module":
        import segmentation_models_pytorch as smp

        return smp.create_model(self.architecture, self.encoder, "imagenet" if fetch else None, classes=classes)


@dataclass
class SegFormer(Smp):
    """SegFormer, with the encoders `mit_b0` to `mit_b5`."""

    architecture: str = "segformer"
    encoder: str = "mit_b0"
    lr: Positive = 1e-3


@dataclass
class UNet(Smp):
    """U-Net, the plain baseline."""

    architecture: str = "unet"
    encoder: str = "tu-resnet18.a1_in1k"
    encoder_lr_share: Fraction = 0.5


@dataclass
class Vit(EncoderDecoder):
    """A plain vision transformer of timm under a light decoder. Only its first `depth` blocks are kept."""

    encoder: str = "vit_small_patch14_dinov2.lvd142m"
    depth: Count = 4
    mpp: Positive = 2.0
    window_px: Count = 168
    batch: Count = 8
    encoder_lr_share: Fraction = 0.02

    steps = {"smoke": 4, "cpu": 700, "paper": 40_000}  # noqa: RUF012

    def start(self, setup: Setup) -> Device:
        import_module("timm")
        return super().start(setup)

    def build(self, classes: int, fetch: bool) -> "nn.Module":
        from histobench_plugins.segmenter.vit import VitSegmenter

        return VitSegmenter(self.encoder, fetch, self.window_px, self.depth, classes)
