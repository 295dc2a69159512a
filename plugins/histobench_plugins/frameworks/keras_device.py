"""Keras's back end and device. The back end is fixed when Keras is imported, and importing TensorFlow imports it."""

import dataclasses
import os
from importlib.util import find_spec
from typing import Any

from histobench.api import Device, Setup, UserError


def start_keras(setup: Setup, mixed_precision: bool = False, deterministic: bool = True) -> Device:
    """Keras runs on torch on a GPU, and on TensorFlow, which is faster there, on a CPU. Only a GPU mixes precisions.

    The two frameworks' CUDA libraries cannot be installed side by side, and the segmenters need torch's.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # TensorFlow leaves its fast kernels off on AMD's CPUs
    device = Device()
    if setup.device != "cpu" and (obstacle := gpu_obstacle(setup)):
        device = Device(why_not_gpu=obstacle)
    elif setup.device != "cpu":
        from histobench_plugins.frameworks import torch_device

        device = torch_device.take_device(setup, mixed_precision=False)
        torch_device.require_determinism(device, deterministic)
    os.environ["KERAS_BACKEND"] = "tensorflow" if device.kind == "cpu" and find_spec("tensorflow") else "torch"
    os.environ["KERAS_TORCH_DEVICE"] = device.kind
    import keras

    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        if setup.device == "cuda":
            raise UserError("device=cuda needs Keras on torch, but a plugin has already imported TensorFlow.")
        tf.config.set_visible_devices([], "GPU")
        imported = "Keras cannot use the GPU, because a plugin has already imported TensorFlow."
        device = Device(why_not_gpu=imported if device.kind == "cuda" else device.why_not_gpu)
    mixed = mixed_precision and not setup.full_precision and device.kind == "cuda"
    keras.config.set_dtype_policy("mixed_float16" if mixed else "float32")
    backend = f"keras-{keras.backend.backend()}"
    return dataclasses.replace(device, backend=backend, precision="float16" if mixed else "float32")


def gpu_obstacle(setup: Setup) -> str:
    """What is not installed for Keras to use a GPU, if anything."""
    if find_spec("keras") and find_spec("torch"):
        return ""
    obstacle = "on a GPU, Keras runs on torch. Run: pip install 'histobench[keras,torch]'"
    if setup.device == "cuda":
        raise UserError(f"This job is to run on a GPU, but {obstacle}")
    return obstacle


def device_of(tensor: Any, precision: str) -> Device:
    """Where one of Keras's tensors lies."""
    import keras

    backend = f"keras-{keras.backend.backend()}"
    if backend == "keras-torch":
        from histobench_plugins.frameworks import torch_device

        return dataclasses.replace(torch_device.device_of(tensor, precision), backend=backend)
    return Device("cuda" if "GPU" in tensor.device else "cpu", backend=backend, precision=precision)
