"""Segmenters whose encoder has published weights."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from histobench.api import Fraction, Interval, UserError
from histobench_plugins.frameworks.hub import fetching
from histobench_plugins.segmenter.base import Segmenter

if TYPE_CHECKING:
    from torch import nn


@dataclass
class EncoderDecoder(Segmenter):
    """A network with an `encoder`. Its published weights learn at `encoder_lr_share` of the rate."""

    encoder: str = ""
    pretrained: bool = True
    encoder_lr_share: Fraction = 0.1

    network_options: ClassVar[tuple[str, ...]] = ("encoder",)
    ranges = {**Segmenter.ranges, "encoder_lr_share": Interval(0.003, 1, log=True)}

    @abstractmethod
    def build(self, classes: int, fetch: bool) -> "nn.Module":
        """The network, with the encoder's published weights if `fetch`."""

    def network(self, classes: int) -> "nn.Module":
        try:
            return self.build(classes, fetch=False)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(f"The network on '{self.encoder}' cannot be built: {str(error)[:300]}") from error

    def network_to_train(self, classes: int) -> "nn.Module":
        network = self.network(classes)  # first without weights, so that a wrong name is not blamed on the download
        if not self.pretrained:
            return network
        with fetching(self.encoder):
            return self.build(classes, fetch=True)

    def lr_of(self, parameter: str) -> float:
        return self.lr * (self.encoder_lr_share if self.pretrained and parameter.startswith("encoder.") else 1)
