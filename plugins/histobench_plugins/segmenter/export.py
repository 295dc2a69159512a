"""A segmenter's network, from RGB to probabilities, as an ONNX graph."""

import math

import onnx
from torch import Tensor, nn

from histobench.api import INPUT, OUTPUT, Design
from histobench_plugins.frameworks.torch_export import Function, normalised, onnx_graph
from histobench_plugins.imagenet import IMAGENET
from histobench_plugins.segmenter.model import enlarged, probabilities_of
from histobench_plugins.segmenter.windows import CUT_PX


def graph_of(network: nn.Module, design: Design, flip_average: bool) -> onnx.ModelProto:
    def scores(rgb: Tensor) -> Tensor:
        pixels = normalised(rgb, getattr(network, "normalisation", IMAGENET))
        return probabilities_of(enlarged(network(pixels), pixels))

    def mean_of_flips(rgb: Tensor) -> Tensor:
        return sum((scores(rgb.flip(axes)).flip(axes) for axes in [(2,), (3,), (2, 3)]), scores(rgb)) / 4

    least_px = design.least_px or design.window_px
    step_px = (design.step_px or math.gcd(CUT_PX, least_px)) if least_px < design.window_px else None
    function = Function(network, mean_of_flips if flip_average else scores)
    return onnx_graph(function, (INPUT, OUTPUT), 3, [design.window_px, least_px], step_px)
