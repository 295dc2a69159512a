"""A torch network as an ONNX graph, checked against the network."""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from histobench.api import UserError
from histobench_plugins.frameworks.onnx_sessions import new_session

TOLERANCE = 2e-3
MAX_BYTES = 2 * 10**9
MAX_STEPS = 4096


class Function(nn.Module):
    def __init__(self, network: nn.Module, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.network, self.function = network, function

    def forward(self, inputs: Tensor) -> Tensor:
        return self.function(inputs)


def normalised(rgb: Tensor, normalisation: Sequence[Sequence[float]]) -> Tensor:
    """From (n, 3, rows, columns) RGB in 0 to 1."""
    mean, std = (torch.tensor(each)[:, None, None] for each in normalisation)
    return (rgb - mean) / std


def onnx_graph(
    network: nn.Module, names: tuple[str, str], channels: int, sides: Sequence[int], step: int | None
) -> onnx.ModelProto:
    """From (n, channels, rows, columns) to the like, under the names of the input and the output.

    The rows and columns are any multiple of `step`, or else fixed. `sides` are the usual one and then the least.
    """
    if not find_spec("onnxscript"):
        raise UserError("Exporting needs packages that are not installed. Run:\n\n    pip install 'histobench[torch]'")
    if sum(each.nbytes for each in network.state_dict().values()) > MAX_BYTES:
        raise UserError("The network's weights take more than the 2 GB that one ONNX file can hold.")
    usual = sides[0]
    shape = usual, usual
    free = {0: torch.export.Dim("n")}
    if step:
        shape = max(usual, 2 * step) + step, max(usual, 2 * step) + 2 * step
        free[2] = step * torch.export.Dim("rows", max=MAX_STEPS)
        free[3] = step * torch.export.Dim("columns", max=MAX_STEPS)
    try:
        graph = _traced(network.eval(), torch.rand(2, channels, *shape), names, free)
    except Exception as error:  # the exporter's errors are of any kind
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"torch cannot export this network to ONNX: {cause[:300]}") from error
    _check(graph, network, names[0], [(1, channels, rows, usual) for rows in (sides if step else [usual])])
    return graph


def _traced(network: nn.Module, example: Tensor, names: tuple[str, str], free: dict[int, Any]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()), torch.no_grad():
        program = torch.onnx.export(
            network, (example,), input_names=names[:1], output_names=names[1:], dynamic_shapes=(free,), verbose=False
        )
    assert program
    model = program.model_proto
    graph = model.graph
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer:
        del part.metadata_props[:]  # they quote the source, with this machine's paths
    return model


def _check(graph: onnx.ModelProto, network: nn.Module, name: str, shapes: Sequence[tuple[int, ...]]) -> None:
    """Tracing can fix a size, or a branch, without a word."""
    session = new_session(graph.SerializeToString(), on_gpu=False)
    rng = np.random.default_rng(0)
    for shape in shapes:
        inputs = rng.random(shape, np.float32)
        with torch.no_grad():
            wanted = network(torch.from_numpy(inputs)).numpy()
        try:
            agrees = np.allclose(session.run(None, {name: inputs})[0], wanted, TOLERANCE, TOLERANCE)
        except Exception:  # ONNX Runtime's errors share no class
            agrees = False
        if not agrees:
            raise UserError(f"As ONNX, this network does not give its own answers for an input of {shape}.")
