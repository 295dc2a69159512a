"""A probe as an ONNX graph. It is cut at the projected tokens, so that windows can be joined before the head pools."""

import onnx
import torch
from torch import Tensor

from histobench.api import INPUT, OUTPUT, TOKENS
from histobench_plugins.frameworks.torch_export import Function, normalised, onnx_graph
from histobench_plugins.probe.network import Network


def graph_of(network: Network, least_px: int) -> onnx.ModelProto:
    def tokens(rgb: Tensor) -> Tensor:
        blocks = network.encoder(normalised(rgb, network.normalisation), network.taps)
        return network.head.project(torch.cat(blocks, dim=1).permute(0, 2, 3, 1))

    patch_px, width = network.encoder.patch_px, network.head.projection.out_features
    step_px = patch_px if least_px < network.side_px else None
    front = onnx_graph(Function(network, tokens), (INPUT, TOKENS), 3, [network.side_px, least_px], step_px)
    back = onnx_graph(Function(network.head, network.scores), ("joined", OUTPUT), width, [20, 1], 1)
    back = onnx.compose.add_prefix(back, "head/", rename_inputs=False, rename_outputs=False)
    merged = onnx.compose.merge_models(front, back, [(TOKENS, "joined")])
    del merged.graph.value_info[:]  # the two halves give their free sizes the same names
    merged.graph.value_info.append(front.graph.output[0])
    for value in merged.graph.value_info[0], merged.graph.output[0]:
        for side in value.type.tensor_type.shape.dim[2:]:
            side.Clear()
    return merged
