"""How the methods choose a device, and what they say that they used."""

import subprocess
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from histobench.api import Device, Setup, UserError
from histobench.execution import sweep
from histobench.machine import hardware
from histobench_plugins.frameworks.torch_device import device_of, take_device
from histobench_plugins.segmenter.network import NetworkOnDevice
from scenes import CLASSES, ROOT, environment, records_of, run_on


def test_with_a_gpu_keras_runs_on_torch_and_the_record_follows_the_weights(tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / "tests/keras_on_torch.py", tmp_path],
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("visible", [False, True], ids=["no driver", "no kernels"])
def test_a_gpu_that_torch_cannot_use_is_an_error_only_when_asked_for(monkeypatch, visible):
    def no_kernels(*_, **__):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: visible)
    monkeypatch.setattr(torch, "ones", no_kernels)
    assert take_device(Setup("regions", CLASSES, "auto"), True).kind == "cpu"
    with pytest.raises(UserError, match="cannot use this GPU: " + ("no kernel image" if visible else "it finds no")):
        take_device(Setup("regions", CLASSES, "cuda"), True)


def test_with_an_old_driver_a_run_on_the_cpu_gives_torchs_reason(monkeypatch, data):
    def too_old():
        reason = "CUDA initialization: The NVIDIA driver on your system is too old (found version 12040)."
        warnings.warn(f"{reason} (Triggered internally at CUDAFunctions.cpp:119.)", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", too_old)
    for module in sweep, hardware:
        monkeypatch.setattr(module, "gpus", lambda: ("GPU-1",))
    keys = "method=unet", "pretrained=false", "method.mpp=1", "method.window_px=64", "method.batch=2", "budget.steps=1"
    said = " ".join(run_on(data, *keys, "evaluate=val").stderr.split())
    assert "runs on the CPU" in said and "too old (found version 12040)" in said and "Triggered" not in said
    assert records_of(data.parent / "runs")[0].model.fit.cost.hardware.device == "cpu"
    assert "too old" in run_on(data, *keys, "device=cuda", succeeds=False).stderr


def test_a_driver_that_does_not_start_is_named(monkeypatch):
    monkeypatch.setattr(hardware.ctypes, "CDLL", lambda name: SimpleNamespace(cuInit=lambda flags: 803))
    assert "error 803" in hardware.driver_problem()
    with pytest.raises(UserError, match="driver fails to start"):
        hardware.require_gpu()


def test_the_precision_is_that_which_the_layers_gave():
    class Exact(torch.nn.Conv2d):
        def forward(self, pixels):
            with torch.autocast("cpu", enabled=False):
                return super().forward(pixels)

    for kind, precision in (torch.nn.Conv2d, "bfloat16"), (Exact, "float32"):
        model = NetworkOnDevice(kind(3, 2, 1), Device(precision="bfloat16"))
        model.probabilities(np.zeros((1, 4, 4, 3), np.uint8))
        assert model.device_used() == Device("cpu", "", "torch", precision)


@pytest.mark.parametrize(("allowed", "precision"), [(True, "tf32"), (False, "float32")])
def test_tf32_is_not_called_float32(monkeypatch, allowed, precision):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", allowed)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "A card")
    assert device_of(SimpleNamespace(is_cuda=True, device=0), "float32") == Device("cuda", "A card", "torch", precision)
