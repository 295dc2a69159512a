"""Nuclei found by stain, morphology and active contours, then filtered and classified."""

from histobench_plugins.blob.method import Blob

__all__ = ["Blob"]
