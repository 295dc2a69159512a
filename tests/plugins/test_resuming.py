"""Each family's training ends in the same model, whether or not it was interrupted."""

import math

import pytest
import torch
from safetensors.torch import load_file

from histobench.api import Device, UserError
from histobench.discovery import find
from histobench_plugins.frameworks import torch_device
from histobench_plugins.segmenter import Segmenter
from trainings import Interrupted, train


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("segformer", {"window_px": 64, "pretrained": False, "validations": 2}),
        ("tile_cnn", {"batch": 4, "validations": 2}),
        ("blob", {"epochs": 2}),
    ],
)
def test_a_resumed_training_equals_an_unbroken_one(tmp_path, name, options):
    cls = find("method", name).load()
    with pytest.raises(Interrupted):
        train(cls(**options), tmp_path / "broken", stop_at=3)
    first_step, *resumed = train(cls(**options), tmp_path / "broken")
    _, *unbroken = train(cls(**options), tmp_path / "unbroken")
    assert first_step == 3 and resumed == unbroken


class Tiny(Segmenter):
    """Its first layer is frozen. At the steps in `overflows`, that layer's output is too large for float16."""

    overflows = ()

    def network(self, classes):
        steps = iter(range(1, 99))
        network = torch.nn.Sequential(
            torch.nn.Conv2d(3, 4, 4, 4), torch.nn.BatchNorm2d(4), torch.nn.Conv2d(4, classes, 1)
        )
        network[0].register_forward_hook(
            lambda _, inputs, output: output * 1e9 if network.training and next(steps) in self.overflows else output
        )
        return network

    def lr_of(self, parameter):
        return 0 if parameter.startswith("0.") else self.lr


@pytest.fixture
def tiny(monkeypatch):
    def on_card(precision, overflows=()):
        monkeypatch.setattr(torch_device, "take_device", lambda *_: Device(backend="torch", precision=precision))
        method = Tiny(window_px=32, mpp=4, validations=2)
        method.overflows = overflows
        return method

    return on_card


def test_a_checkpoint_leaves_out_frozen_weights_and_resumes_all_the_same(tiny, tmp_path):
    with pytest.raises(Interrupted):
        train(tiny("float32"), tmp_path / "broken", stop_at=4)
    for part in "weights", "best":
        (saved,) = tmp_path.glob(f"broken/checkpoints/*/state/{part}.safetensors")
        assert {name.partition(".")[0] for name in load_file(saved)} == {"1", "2"}
    assert train(tiny("float32"), tmp_path / "broken")[1:] == train(tiny("float32"), tmp_path / "unbroken")[1:]


@pytest.mark.parametrize("cards", [("bfloat16", "float16"), ("float16", "bfloat16")], ids="-".join)
def test_a_training_resumes_on_a_card_of_another_precision(tiny, tmp_path, cards):
    with pytest.raises(Interrupted):
        train(tiny(cards[0]), tmp_path, stop_at=3)
    first_step, curves, _ = train(method := tiny(cards[1]), tmp_path)
    assert first_step == 3 and len(curves["loss"]) == 4 and method.device_used().precision == cards[1]


def test_a_step_that_overflows_float16_is_skipped_and_spoils_nothing(tiny, tmp_path):
    _, curves, _ = train(tiny("float16", overflows=[2]), tmp_path)
    assert [step for step, loss in curves["loss"] if math.isfinite(loss)] == [1, 3, 4]
    assert all(each.isfinite().all() for each in load_file(tmp_path / "weights.safetensors").values())


def test_overflowing_at_every_step_is_divergence(tiny, tmp_path):
    with pytest.raises(UserError, match=r"diverged.*step 11"):
        train(tiny("float16", overflows=range(99)), tmp_path, steps=20)
