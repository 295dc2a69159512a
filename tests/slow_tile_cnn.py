"""The tile CNN the slow, obvious way: the reference of its tests, and the baseline of its benchmark."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from histobench.api import Setup
from histobench_datasets.phantom.tissue import draw_region, photograph
from histobench_plugins.frameworks.keras_device import start_keras
from scenes import CLASSES


def tissue(size_px):
    rng = np.random.default_rng(0)
    return photograph(draw_region(size_px, rng), "A", rng)


def windows(rgb, step_px):
    """(rows, columns, 128, 128, 3)."""
    return sliding_window_view(rgb, (128, 128, 3))[::step_px, ::step_px, 0]


def each_window(network, rgb, step_px):
    grid = windows(rgb, step_px)
    return network.predict(grid.reshape(-1, 128, 128, 3), verbose=0)[:, 1].reshape(grid.shape[:2])


def trained_network():
    """Briefly trained, with a negative γ in every normalisation, which would break pooling before folding."""
    start_keras(Setup("regions", CLASSES, "cpu"))
    import keras

    from histobench_plugins.tile_cnn.network import build_network

    keras.utils.set_random_seed(0)
    network = build_network()
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.gamma.assign(np.resize([1.0, -0.8, 1.2], layer.gamma.shape))
    tiles = windows(tissue(384), 64).reshape(-1, 128, 128, 3).astype(np.float32)
    darkness = tiles.mean(axis=(1, 2, 3))
    network.compile(keras.optimizers.Adam(2e-4), "sparse_categorical_crossentropy")
    network.fit(tiles, (darkness < np.median(darkness)).astype(int), batch_size=8, epochs=8, verbose=0)
    return network


def assert_normalisations_agree():
    """The fused one and Keras's own, in training and after it, on whichever back end this process has."""
    import keras

    from histobench_plugins.tile_cnn.fused import FusedNormalization

    features, wanted = np.random.default_rng(0).normal(1, 2, (2, 8, 40, 40, 3)).astype(np.float32)

    def trained(layer):
        model = keras.Sequential([keras.Input((40, 40, 3)), keras.layers.Conv2D(3, 1, dtype="float32"), layer])
        model.layers[0].set_weights([np.eye(3)[None, None] + 0.2, np.zeros(3)])
        model.compile(keras.optimizers.SGD(0.1), "mse", auto_scale_loss=False)
        losses = [model.train_on_batch(features, wanted + features) for _ in range(3)]
        losses.append(model.test_on_batch(features + 1, wanted))
        return np.concatenate([losses, *map(np.ravel, model.get_weights())])

    for policy, tolerance in ("float32", 1e-4), ("mixed_float16", 1e-2):
        fused, own = (
            trained(kind(dtype=policy, momentum=0.5)) for kind in (FusedNormalization, keras.layers.BatchNormalization)
        )
        assert fused == pytest.approx(own, tolerance, tolerance)
