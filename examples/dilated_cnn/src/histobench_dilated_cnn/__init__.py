from dataclasses import dataclass

from histobench_plugins.segmenter import Segmenter


@dataclass
class DilatedCnn(Segmenter):
    """Six convolutions, whose dilations take in a wide field at little cost."""

    width: int = 32
    window_px: int = 128

    def network(self, classes):
        from torch import nn  # imported here, so that listing plugins stays quick

        layers, inputs = [], 3
        for stride, dilation in (2, 1), (2, 1), (1, 2), (1, 4), (1, 8):
            layers += [
                nn.Conv2d(inputs, self.width, 3, stride, dilation, dilation),
                nn.BatchNorm2d(self.width),
                nn.ReLU(),
            ]
            inputs = self.width
        return nn.Sequential(*layers, nn.Conv2d(self.width, classes, 1))
