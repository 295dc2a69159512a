"""Where ONNX Runtime runs, and what it tells Microsoft. Its CUDA provider is a stand-in here."""

import subprocess
import sys

import pytest

from histobench.api import Setup, UserError
from histobench.inference.stream import predict_slide
from histobench_plugins.frameworks import onnx_sessions as sessions
from histobench_plugins.onnx_model import Onnx
from onnx_files import network
from scenes import CLASSES, environment, load, slide_of


def with_cuda(monkeypatch, loads):
    """The provider is listed. Returns what each session was asked for, and the shape of each batch."""
    asked, batches = [], []

    class Session(sessions.onnxruntime.InferenceSession):
        def __init__(self, file, options, providers):
            asked.append(providers)
            super().__init__(file, options, [sessions.CPU])

        def get_providers(self):
            return [sessions.CUDA, sessions.CPU] if loads else [sessions.CPU]

        def run(self, names, inputs):
            batches.append(inputs["x"].shape)
            return super().run(names, inputs)

    monkeypatch.setattr(sessions.onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(sessions.onnxruntime, "get_available_providers", lambda: [sessions.CUDA, sessions.CPU])
    return asked, batches


def test_a_provider_that_does_not_load_is_not_called_cuda(monkeypatch):
    with_cuda(monkeypatch, loads=False)
    device = sessions.take_device(Setup("regions", CLASSES, "auto"))
    assert device.kind == "cpu" and "cannot load its CUDA provider" in device.why_not_gpu
    with pytest.raises(UserError, match="cannot load its CUDA provider"):
        sessions.take_device(Setup("regions", CLASSES, "cuda"))


def test_a_card_gets_many_windows_a_call_in_true_float32(monkeypatch, tmp_path, data):
    asked, batches = with_cuda(monkeypatch, loads=True)
    setup, file = Setup("regions", CLASSES, "cuda"), network(tmp_path / "own.onnx")
    method = Onnx(file=file, classes=["tumour", "stroma"], mpp=1, mean=0.5, std=1, window_px=16)
    method.start(setup)
    method._open(file)
    method.threshold = 0.5
    predict_slide(method, slide_of(tmp_path, load(data / "images/0.png")), setup, 64)
    assert batches[-1][0] >= 12 and asked[-1][0][1]["use_tf32"] == "0"
    assert (method.device_used().kind, method.device_used().precision) == ("cuda", "float32")


def test_no_device_id_is_written(tmp_path):
    env = {name: value for name, value in environment().items() if not name.startswith(("ORT_", "XDG_"))}
    script = "from histobench_plugins.frameworks import onnx_sessions as s; s.new_session(s._trivial_network(), False)"
    subprocess.run([sys.executable, "-c", script], env=env | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
