"""Keras's back end, which must be chosen before Keras is imported."""

import dataclasses
import os

from histobench.api import Device, Setup


class TensorFlowGpu(Device):
    def synchronise(self) -> None:
        import tensorflow as tf

        tf.test.experimental.sync_devices()

    def peak_mb(self) -> float:
        import tensorflow as tf

        return tf.config.experimental.get_memory_info("GPU:0")["peak"] / 2**20


def start_keras(setup: Setup, mixed_precision: bool = False) -> Device:
    """Keras runs on TensorFlow, or on torch where only torch can use the GPU. Only a GPU mixes precisions."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # TensorFlow leaves its fast kernels off on AMD's CPUs
    device = _tensorflow_device(setup)
    if device is None or (device.kind == "cpu" and setup.device != "cpu"):
        from histobench_plugins.frameworks.torch_device import take_device

        on_torch = take_device(setup, mixed_precision=False)
        device = on_torch if device is None or on_torch.kind == "cuda" else device
    os.environ["KERAS_BACKEND"] = device.backend
    os.environ["KERAS_TORCH_DEVICE"] = device.kind
    import keras

    mixed = mixed_precision and device.kind == "cuda"
    keras.config.set_dtype_policy("mixed_float16" if mixed else "float32")
    backend = f"keras-{keras.backend.backend()}"
    return dataclasses.replace(device, backend=backend, precision="float16" if mixed else "float32")


def _tensorflow_device(setup: Setup) -> Device | None:
    try:
        import tensorflow as tf
    except ImportError:
        return None
    gpus = tf.config.list_physical_devices("GPU")
    if gpus and setup.device != "cpu":
        name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
        return TensorFlowGpu("cuda", name, "tensorflow")
    tf.config.set_visible_devices([], "GPU")
    return Device(backend="tensorflow")
