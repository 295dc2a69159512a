"""The one pass, and the mean over the windows, as an ONNX graph."""

from collections.abc import Sequence

import numpy as np
import onnx

from histobench.api import INPUT, OUTPUT
from histobench_plugins.tile_cnn.sliding import STRIDE_PX, TILE_PX, Layer

GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
tile_cnn (float[n, 3, rows, columns] {input}) => (float[n, 1, inner_rows, inner_columns] {output})
<float white = {{255}}, int64[1] target = {{1}}, float[4] scales = {{1, 1, {step_px}, {step_px}}}>
{{
    features0 = Mul({input}, white)
    {convolutions}
    dense = Conv<strides = [{strides}, {strides}]>(features4, kernel4, bias4)
    hidden = Selu(dense)
    logits = Conv(hidden, kernel5, bias5)
    both = Softmax<axis = 1>(logits)
    windows = Gather<axis = 1>(both, target)
    means = AveragePool<kernel_shape = [{covering}, {covering}]>(windows)
    {output} = Resize<mode = "nearest", coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(
        means, , scales
    )
}}
"""
CONVOLUTION = """
    sums{0} = Conv(features{0}, kernel{0}, bias{0})
    pooled{0} = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(sums{0})
    features{1} = Selu(pooled{0})
"""


def graph_of(layers: Sequence[Layer], step_px: int) -> onnx.ModelProto:
    """Its map leaves out TILE_PX − `step_px` on each side, where not all windows cover a pixel."""
    text = GRAPH.format(
        input=INPUT,
        output=OUTPUT,
        convolutions="".join(CONVOLUTION.format(index, index + 1) for index in range(4)),
        step_px=step_px,
        strides=step_px // STRIDE_PX,
        covering=TILE_PX // step_px,
    )
    model = onnx.parser.parse_model(text)
    for index, (kernel, bias) in enumerate(layers):
        weights = {f"kernel{index}": np.ascontiguousarray(kernel.transpose(3, 2, 0, 1)), f"bias{index}": bias}
        model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return model
