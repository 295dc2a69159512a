"""A segmenter that is small enough to keep its weights with the tests."""

from dataclasses import dataclass

from histobench_plugins.segmenter import Segmenter


@dataclass
class SmallCnn(Segmenter):
    mpp: float = 2.0
    window_px: int = 64
    lr: float = 0.02

    def network(self, classes):
        from torch import nn

        return nn.Sequential(nn.Conv2d(3, 8, 5, 2, 2), nn.ReLU(), nn.Conv2d(8, classes, 5, padding=2))
