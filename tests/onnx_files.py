"""Tiny networks in ONNX files."""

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


def exported(path, layout="channels first", pixels="FLOAT", gives="logits", side=None):
    """The network of `network`, as other tools export it. With several outputs, the first is coarse."""
    is_last, constants = layout == "channels last", {"w": WEIGHTS[..., None, None]}
    steps = []
    if pixels == "UINT8":
        constants |= {"white": np.float32(255), "mean": np.float32(0.5)}
        steps += [("Cast", {"to": onnx.TensorProto.FLOAT}), ("Div", {}, "white"), ("Sub", {}, "mean")]
    steps += [("Transpose", {"perm": [0, 3, 1, 2]})] if is_last else []
    steps += [("Conv", {}, "w")]
    steps += [("Transpose", {"perm": [0, 2, 3, 1]})] if is_last else []
    if "numbers" in gives:
        steps += [("ArgMax", {"axis": 3 if is_last else 1, "keepdims": int(gives == "numbers")})]
    names = ["x", *(f"step{index}" for index in range(len(steps) - 1)), "final"]
    nodes = [
        helper.make_node(kind, [given, *more], [taken], **how)
        for (kind, how, *more), given, taken in zip(steps, names, names[1:], strict=False)
    ]
    outputs = ["final"]
    if gives == "several":
        nodes.append(helper.make_node("AveragePool", ["final"], ["rough"], kernel_shape=[8, 8], strides=[8, 8]))
        outputs.insert(0, "rough")
    shape = ("n", side or "h", side or "w", 3) if is_last else ("n", 3, side or "h", side or "w")
    kind = onnx.TensorProto.INT64 if "numbers" in gives else onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        nodes,
        "toy",
        [helper.make_tensor_value_info("x", getattr(onnx.TensorProto, pixels), shape)],
        [helper.make_tensor_value_info(name, kind, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return path
