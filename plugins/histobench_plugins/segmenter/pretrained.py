"""Segmenters whose encoder has published weights."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from histobench.api import Fraction, UserError
from histobench_plugins.segmenter.base import Segmenter

if TYPE_CHECKING:
    from torch import nn

UNSAFE = ("pretrained", "checkpoint", "cache", "_", "attn_implementation", "auto_map", "experts", "quantization")
"""Settings that begin so could name a file or a kernel to load."""


@dataclass
class EncoderDecoder(Segmenter):
    """A network with an `encoder`. Its published weights learn at `encoder_lr_share` of the rate."""

    encoder: str = ""
    pretrained: bool = True
    encoder_lr_share: Fraction = 0.1

    network_options: ClassVar[tuple[str, ...]] = ("encoder",)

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


@contextmanager
def fetching(encoder: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # each hub client has errors of its own
        raise UserError(
            f"The pretrained model '{encoder}' could not be fetched ({type(error).__name__}). Check the connection to "
            "huggingface.co, and `hf auth login` if the model is gated; or train from scratch with pretrained=false."
        ) from error


def safe_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in settings.items() if not key.startswith(UNSAFE)}
    return {key: safe_settings(value) if isinstance(value, dict) else value for key, value in kept.items()}
