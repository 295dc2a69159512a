"""What was taken out of a training that is not the model's own arithmetic. Each baseline is the plain way."""

import itertools

import numpy as np

from histobench.api import Device
from histobench_plugins.frameworks.keras_device import start_keras
from scenes import SETUP, environment, histobench
from slow_tile_cnn import tissue, windows

TILES = windows(tissue(640), 64).reshape(-1, 128, 128, 3)


def test_the_tile_cnns_step_against_keras_own_normalisation(against):
    start_keras(SETUP)
    import keras

    from histobench_plugins.tile_cnn.fused import FusedNormalization
    from histobench_plugins.tile_cnn.network import build_network

    def twenty_steps(normalisation):
        network, tiles = build_network(normalisation), TILES[:32].astype(np.float32)
        network.compile(keras.optimizers.AdamW(), "sparse_categorical_crossentropy")
        return lambda: [network.train_on_batch(tiles, np.arange(32) % 2) for _ in range(20)]

    fused, plain = twenty_steps(FusedNormalization), twenty_steps(keras.layers.BatchNormalization)
    assert against("20 steps of the tile CNN, against Keras's normalisation", fused, plain) > 1.1


def test_a_tile_cnn_job_against_tensorflow_without_onednn(against, tmp_path):
    """That is TensorFlow's own default on AMD's CPUs."""
    seeds = itertools.count()

    def job(**variables):
        small = "budget.steps=150", "dataset.patients=5", "evaluate=val", f"seed={next(seeds)}", f"out={tmp_path}"
        assert histobench("run", *small, env=environment(**variables), real=True).returncode == 0

    title = "A tile CNN job of 150 steps, against TensorFlow without oneDNN"
    assert against(title, job, lambda: job(TF_ENABLE_ONEDNN_OPTS="0"), rounds=1) > 1.2


def test_the_unet_against_kernels_as_torch_lays_them_out(against):
    import torch

    from histobench_plugins.segmenter.architectures import UNet
    from histobench_plugins.segmenter.network import NetworkOnDevice

    def work(model):
        return lambda: [model.logits(TILES[:8].copy()).mean().backward() for _ in range(4)]

    ours, plain = (NetworkOnDevice(UNet().network(5), Device(backend="torch")) for _ in range(2))
    plain.network.to(memory_format=torch.contiguous_format)
    assert against("4 batches through the U-Net and back, against torch's own layout", work(ours), work(plain), 5) > 1


def test_segformer_against_the_librarys_own_decoder(against):
    import segmentation_models_pytorch as smp

    from histobench_plugins.segmenter.architectures import SegFormer
    from histobench_plugins.segmenter.network import NetworkOnDevice

    def work(network):
        model = NetworkOnDevice(network, Device(backend="torch"))
        return lambda: [model.logits(TILES[:8].copy()).mean().backward() for _ in range(4)]

    ours, plain = SegFormer().network(5), smp.Segformer("mit_b0", encoder_weights=None, classes=5)
    assert against("4 batches through SegFormer and back, against its own decoder", work(ours), work(plain), 5) > 1.4
