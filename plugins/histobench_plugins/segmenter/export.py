"""A segmenter's network, from RGB to probabilities, as an ONNX graph."""

import contextlib
import math

import onnx
from torch import Tensor, nn

from histobench.api import INPUT, OUTPUT, Design, UserError
from histobench_plugins.frameworks.imagenet import IMAGENET
from histobench_plugins.frameworks.torch_export import Function, normalised, onnx_graph
from histobench_plugins.segmenter.network import enlarged, probabilities_of
from histobench_plugins.segmenter.windows import CUT_PX


def graph_of(network: nn.Module, design: Design, flip_average: bool) -> tuple[onnx.ModelProto, Design]:
    """Where torch cannot export a network for any size, it takes whole windows only."""

    def scores(rgb: Tensor) -> Tensor:
        pixels = normalised(rgb, getattr(network, "normalisation", IMAGENET))
        return probabilities_of(enlarged(network(pixels), pixels))

    def mean_of_flips(rgb: Tensor) -> Tensor:
        return sum((scores(rgb.flip(axes)).flip(axes) for axes in [(2,), (3,), (2, 3)]), scores(rgb)) / 4

    function = Function(network, mean_of_flips if flip_average else scores)
    side_px = design.window_px
    if design.least_px and design.least_px < side_px:
        step_px = design.step_px or math.gcd(CUT_PX, design.least_px)
        with contextlib.suppress(UserError):
            return onnx_graph(function, (INPUT, OUTPUT), 3, [side_px, design.least_px], step_px), design
    whole = design.model_copy(update={"least_px": side_px, "step_px": side_px if design.step_px else None})
    return onnx_graph(function, (INPUT, OUTPUT), 3, [side_px], None), whole
