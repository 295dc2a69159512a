"""Networks in torch that label every pixel."""

from histobench_plugins.segmenter.base import Segmenter

__all__ = ["Segmenter"]
