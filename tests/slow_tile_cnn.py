"""The tile CNN the slow, obvious way: the reference of its tests, and the baseline of its benchmark."""

import numpy as np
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
