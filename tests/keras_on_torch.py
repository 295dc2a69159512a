"""The Keras methods as beside a GPU. A back end is chosen once in a process, so this runs in a new one."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest

from histobench.api import Device
from histobench.contract import assert_contract
from histobench_plugins.blob import Blob
from histobench_plugins.frameworks import torch_device
from histobench_plugins.tile_cnn import TileCnn, compiled
from scenes import SETUP
from slow_tile_cnn import assert_normalisations_agree
from trainings import Interrupted, train

AUTO = dataclasses.replace(SETUP, device="auto")


def trained(folder, stop_at=None, **options):
    method = TileCnn(batch=4, validations=2, **options)
    return method, *train(method, folder, stop_at, device="auto")


def tile_cnn_resumes_in_float16_or_in_float32(folder):
    for name in "broken", "moved":
        with pytest.raises(Interrupted):
            trained(folder / name, stop_at=3)
    method, first_step, *resumed = trained(folder / "broken")
    assert first_step == 3 and resumed == list(trained(folder / "unbroken")[2:])
    assert method.device_used() == Device("cpu", "", "keras-torch", "float16")
    assert trained(folder / "moved", mixed_precision=False)[1] == 3


def tile_cnn_predicts_as_on_the_cpu(folder):
    method, rgb = TileCnn(), np.random.default_rng(0).integers(0, 256, (160, 192, 3), np.uint8)
    method.start(dataclasses.replace(AUTO, training=False))
    method.load(folder / "broken", AUTO)
    assert np.allclose(method._one_pass(method._layers, rgb, 2), compiled.one_pass(method._layers, rgb, 2), atol=1e-4)
    assert method.device_used() == Device("cpu", "", "keras-torch", "float32")


def tile_cnn_survives_an_overflow(folder):
    from histobench_plugins.tile_cnn import training

    learn, factors = training.Training._learn, iter([1, 1e9])

    def too_bright(self, tiles, shares):
        return learn(self, tiles * np.float32(next(factors, 1)), shares)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training.Training, "_learn", too_bright)
        _, _, curves, _ = trained(folder / "overflow")
    assert [step for step, _ in curves["loss"]] == [1, 3, 4] and len(curves["val_loss"]) == 2


def blob_keeps_the_contract():
    assert Blob().start(AUTO) == Device("cpu", "", "keras-torch", "float32")
    assert_contract("method", "blob", epochs=2)


if __name__ == "__main__":
    torch_device.take_device = lambda setup, mixed_precision: Device("cuda", "A card", "torch")
    assert TileCnn().start(AUTO) == Device("cuda", "A card", "keras-torch", "float16")
    import keras

    with keras.device("cpu"):  # there is no card to put the weights on, and the record must say so
        for check in (
            tile_cnn_resumes_in_float16_or_in_float32,
            tile_cnn_predicts_as_on_the_cpu,
            tile_cnn_survives_an_overflow,
        ):
            check(Path(sys.argv[1]))
        assert_normalisations_agree()
        blob_keeps_the_contract()
