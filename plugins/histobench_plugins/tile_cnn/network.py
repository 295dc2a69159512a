"""The network in Keras, and the same function as six plain convolutions."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from histobench_plugins.tile_cnn.sliding import KERNELS, TILE_PX, Layer

CONVOLUTIONS, DENSE = KERNELS[:4], KERNELS[4][3]
MOMENTUM = 0.9  # Keras's 0.99 leaves stale statistics after a short training


def build_network(normalisation: type[keras.Layer] = keras.layers.BatchNormalization) -> keras.Model:
    """From (128, 128, 3) RGB in 0 to 255, to the probabilities of (rest, target). It has 64,386 parameters."""
    layers = [keras.Input((TILE_PX, TILE_PX, 3)), keras.layers.Rescaling(1 / 127.5, offset=-1)]
    for kernel, _, _, filters in CONVOLUTIONS:
        # SELU is monotone, so pooling before it gives the same values as after it, for a quarter of the work.
        pooled = normalisation(momentum=MOMENTUM), keras.layers.MaxPooling2D()
        layers += [keras.layers.Conv2D(filters, kernel), *pooled, keras.layers.Activation("selu")]
    layers += [keras.layers.Flatten(), keras.layers.Dense(DENSE), keras.layers.BatchNormalization(momentum=MOMENTUM)]
    layers += [keras.layers.Activation("selu"), keras.layers.Dense(2, activation="softmax", dtype="float32")]
    return keras.Sequential(layers)


def folded(network: keras.Model) -> list[Layer]:
    """The network's convolutions and dense layers, each with the scaling and normalisation next to it folded in."""
    layers: list[Layer] = []
    for layer in network.layers:
        weights = [weight.astype(np.float64) for weight in layer.get_weights()]
        if isinstance(layer, keras.layers.Conv2D):
            layers.append(Layer(*weights))
        elif isinstance(layer, keras.layers.Dense):
            channels = len(layers[-1].bias)
            side = round((len(weights[0]) / channels) ** 0.5)
            layers.append(Layer(weights[0].reshape(side, side, channels, -1), weights[1]))
        elif isinstance(layer, keras.layers.BatchNormalization):
            gamma, beta, mean, variance = weights
            gain = gamma / np.sqrt(variance + layer.epsilon)
            layers[-1] = Layer(layers[-1].kernel * gain, (layers[-1].bias - mean) * gain + beta)
    rescaling, (kernel, bias) = network.layers[0], layers[0]
    layers[0] = Layer(kernel * rescaling.scale, bias + kernel.sum(axis=(0, 1, 2)) * rescaling.offset)
    return [Layer(kernel.astype(np.float32), bias.astype(np.float32)) for kernel, bias in layers]


def one_pass(layers: Sequence[Layer], rgb: np.ndarray, step: int) -> Any:
    """A `OnePass` in Keras's back end, for a GPU. The scores stay in a tensor."""
    *convolutions, dense, last = layers
    features = ops.cast(ops.convert_to_tensor(np.ascontiguousarray(rgb[None])), "float32")
    for kernel, bias in convolutions:
        features = ops.selu(ops.max_pool(ops.conv(features, kernel), 2) + ops.convert_to_tensor(bias))
    features = ops.selu(ops.conv(features, dense.kernel, strides=step) + ops.convert_to_tensor(dense.bias))
    scores = ops.softmax(ops.conv(features, last.kernel) + ops.convert_to_tensor(last.bias))
    return scores[0, ..., 1]
