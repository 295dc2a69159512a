"""A small CNN that classifies tiles, under a sliding window."""

from histobench_plugins.tile_cnn.method import TileCnn

__all__ = ["TileCnn"]
