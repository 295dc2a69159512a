"""How the methods choose a device, and what they say that they used."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from histobench.api import Device, Setup, UserError
from histobench_plugins.frameworks.torch_device import device_of, take_device
from histobench_plugins.segmenter.model import Model
from scenes import CLASSES, ROOT, environment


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


def test_the_precision_is_that_which_the_layers_gave():
    class Exact(torch.nn.Conv2d):
        def forward(self, pixels):
            with torch.autocast("cpu", enabled=False):
                return super().forward(pixels)

    for kind, precision in (torch.nn.Conv2d, "bfloat16"), (Exact, "float32"):
        model = Model(kind(3, 2, 1), Device(precision="bfloat16"))
        model.probabilities(np.zeros((1, 4, 4, 3), np.uint8))
        assert model.device_used() == Device("cpu", "", "torch", precision)


@pytest.mark.parametrize(("allowed", "precision"), [(True, "tf32"), (False, "float32")])
def test_tf32_is_not_called_float32(monkeypatch, allowed, precision):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", allowed)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "A card")
    assert device_of(SimpleNamespace(is_cuda=True, device=0), "float32") == Device("cuda", "A card", "torch", precision)
