"""ONNX Runtime, without its telemetry, and on the device that it says."""

import os
from pathlib import Path
from typing import Any

from onnx import TensorProto, helper

from histobench.api import Device, Setup, UserError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it starts at import, and nothing stops it later

import onnxruntime

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
"""By default it rounds float32 to 10 bits, and picks its kernels by timing them."""


def take_device(setup: Setup) -> Device:
    """A provider that is listed can still fail to load, and a session then runs on the CPU."""
    if setup.device == "cpu":
        return Device(backend="onnxruntime")
    if CUDA not in onnxruntime.get_available_providers():
        obstacle = "this ONNX Runtime is for the CPU. Install onnxruntime-gpu in its place."
    elif CUDA not in new_session(_trivial_network(), on_gpu=True).get_providers():
        obstacle = "ONNX Runtime cannot load its CUDA provider. It needs the CUDA and cuDNN that it was built for."
    else:
        return Device("cuda", backend="onnxruntime")
    if setup.device == "cuda":
        raise UserError(f"This job is to run on a GPU, but {obstacle}")
    return Device(backend="onnxruntime", why_not_gpu=obstacle)


def open_session(file: Path | bytes, on_gpu: bool) -> Any:
    try:
        session = new_session(file, on_gpu)
    except Exception as error:  # ONNX Runtime's errors share no class
        raise UserError(f"ONNX Runtime cannot load method.file: {str(error)[:300]}") from error
    if on_gpu and CUDA not in session.get_providers():
        raise UserError("ONNX Runtime cannot run method.file on the GPU. Give device=cpu.")
    session.disable_fallback()  # else an error on the card would move it to the CPU
    return session


def new_session(network: Path | bytes, on_gpu: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    options.log_severity_level = 4  # an error is raised anyway, and would be printed in red as well
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # blending needs the cores too
    return onnxruntime.InferenceSession(network, options, [(CUDA, CUDA_OPTIONS), CPU] if on_gpu else [CPU])


def _trivial_network() -> bytes:
    given, taken = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "trivial", [given], [taken])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9).SerializeToString()
