"""A tiny network in an ONNX file."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

WEIGHTS = np.float32([[-1, -2, -1], [1, 0, 2]])


def network(path, shape=("n", 3, "h", "w"), last=None, weights=WEIGHTS, bias=0, kernel=1, **saving):
    """One convolution."""
    kernels = np.tile(weights[..., None, None], (1, 1, kernel, kernel))
    tensors = [
        numpy_helper.from_array(kernels, "w"),
        numpy_helper.from_array(np.float32([bias, 0, 0][: len(weights)]), "b"),
    ]
    nodes = [helper.make_node("Conv", ["x", "w", "b"], ["z"])]
    nodes += [helper.make_node(last or "Identity", ["z"], ["y"], **{"axis": 1} if "Softmax" in str(last) else {})]
    ends = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, own) for name, own in [("x", shape), ("y", None)]
    ]
    graph = helper.make_graph(nodes, "toy", ends[:1], ends[1:], tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path, **saving)
    return path
