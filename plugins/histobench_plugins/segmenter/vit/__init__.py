"""Any plain vision transformer as a segmenter."""

from histobench_plugins.segmenter.vit.method import Vit

__all__ = ["Vit"]
