"""A network that was trained elsewhere, in an ONNX file."""

from histobench_plugins.onnx_model.method import Onnx

__all__ = ["Onnx"]
