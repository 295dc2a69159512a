"""torch's `meta` device stands in for a GPU. It holds no values, so whatever would wait for a GPU's fails on it."""

from collections import Counter
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from histobench.api import Device, Setup
from histobench.discovery import find, installed
from histobench.inference.stream import predict_slide
from histobench_plugins.frameworks import torch_device
from histobench_plugins.segmenter import Segmenter
from histobench_plugins.segmenter.network import NetworkOnDevice
from histobench_plugins.segmenter.training import Training
from scenes import CLASSES, slide_of

METHODS = [each.name for each in installed() if each.kind == "method" and issubclass(each.load(), Segmenter)]
EVERY_LOSS = "+".join(Segmenter.losses)
UNREPEATABLE = {
    *("_adaptive_avg_pool2d_backward", "adaptive_max_pool2d_backward", "grid_sampler_2d_backward"),
    *("upsample_bilinear2d_backward", "upsample_bicubic2d_backward", "reflection_pad2d_backward"),
    *("nll_loss2d_forward", "histc", "put_"),
}
"""What the documentation of `torch.use_deterministic_algorithms` lists for CUDA."""
RGB = np.zeros((100, 130, 3), np.uint8)


class Watch(TorchDispatchMode):
    """Refuses more of what a GPU would refuse or wait for, and notes every operation."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.overloadpacket.__name__
        devices = {each.device.type for each in tree_leaves([args, kwargs]) if torch.is_tensor(each) and each.ndim}
        assert len(devices) < 2, f"{name} mixes devices"
        if name == "_to_copy" and args[0].is_cpu and kwargs.get("device") == torch.device("meta"):
            assert kwargs.get("non_blocking"), "a blocking upload"
        self.seen.add(name)
        return function(*args, **kwargs)


class NoLiterals(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        made = function(*args, **(kwargs or {}))
        if function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor) and made.is_meta:
            assert any(made is each for each in args), "a blocking upload"
        return made


@pytest.fixture
def transfers(monkeypatch):
    """Downloads never arrive by themselves, and give zeros to whoever waits."""
    counts = Counter()

    def begin(self, tensor):
        assert tensor.is_meta
        self.zeros = torch.zeros(tensor.shape, dtype=tensor.dtype).numpy()

    def wait(self):
        counts["waits"] += 1
        return self.zeros

    for name, function in {"__init__": begin, "has_arrived": lambda self: False, "wait": wait}.items():
        monkeypatch.setattr(torch_device.Download, name, function)
    monkeypatch.setattr(torch_device, "take_device", lambda setup, mixed_precision: Device("meta", backend="torch"))
    monkeypatch.setattr(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", lambda *_, **__: None)
    yield counts
    torch.use_deterministic_algorithms(False)


def started(name, task="regions", **options):
    method, setup = find("method", name).load()(window_px=64, mpp=1, **options), Setup(task, CLASSES, "auto")
    device = method.start(setup)
    method._model = NetworkOnDevice(method.network(len(method._head.channels)), device, method.fused)
    return method, setup


def two_steps(method, setup):
    training = Training(method._model, method, SimpleNamespace(**vars(setup), steps=9, seed_at=int))
    with Watch() as watch, NoLiterals():
        for step in 1, 2:
            training.learn(step, np.zeros((2, 64, 64, 3), np.uint8), np.zeros((2, 64, 64), np.uint8))
    return watch.seen


@pytest.mark.parametrize("name", METHODS)
def test_a_step_waits_for_nothing_but_the_matching_and_is_repeatable(name, transfers):
    matches = name == "mask2former"
    seen = two_steps(*started(name, loss=EVERY_LOSS + "+matching" * matches))
    assert transfers["waits"] == 2 * matches
    assert "_fused_adamw_" in seen and not seen & UNREPEATABLE


@pytest.mark.parametrize("name", METHODS)
def test_prediction_waits_for_one_transfer_a_block(name, transfers, tmp_path):
    method, setup = started(name, flip_average=name == "fcn")
    method._model.batch_px, method.threshold = 2**16, 0.5
    with Watch() as watch, NoLiterals():
        predict_slide(method, slide_of(tmp_path, RGB), setup, 100)
    assert transfers["waits"] == 2 and method.device_used().kind == "meta"
    assert torch.are_deterministic_algorithms_enabled() and "_unsafe_index" not in watch.seen  # its slow resizing


def test_the_same_holds_for_nuclei(transfers, tmp_path):
    method, setup = started("fcn", "nuclei")
    two_steps(method, setup)
    with Watch(), NoLiterals():
        predict_slide(method, slide_of(tmp_path, RGB), setup, 100)
    assert transfers["waits"] == 2


def test_the_probe_predicts_with_one_transfer_a_block(transfers, tmp_path):
    method, setup = find("method", "probe").load()(window_px=56, depth=1), Setup("regions", CLASSES, "auto")
    method.start(setup)
    method._build(fetch=False)
    with Watch(), NoLiterals():
        predict_slide(method, slide_of(tmp_path, RGB), setup, 100)
    assert transfers["waits"] == 2 and method.device_used().kind == "meta"


def test_without_determinism_the_gpus_own_kernels_are_used(transfers):
    assert two_steps(*started("convnext", encoder="convnext_atto", deterministic=False)) & UNREPEATABLE


@pytest.mark.parametrize(
    "fault",
    [
        lambda logits: logits.sum().item(),
        lambda logits: logits[logits > 0],
        lambda logits: logits[:, torch.tensor([0, 1])],
        lambda logits: torch.ones(3).to(logits.device),
        lambda logits: logits.new_tensor([1, 2]),
    ],
)
def test_the_stand_in_catches_a_wait(fault):
    logits = torch.ones(2, 3, device="meta")
    with pytest.raises((AssertionError, RuntimeError)), Watch(), NoLiterals():
        fault(logits)
