"""Training on balanced tiles."""

import dataclasses
import math
from collections.abc import Sequence

import keras
import numpy as np

from histobench.api import IGNORE, Context, Crops, OpenCase
from histobench_plugins.augment.policies import Identity
from histobench_plugins.schedules import one_cycle, validation_steps
from histobench_plugins.tile_cnn.method import TileCnn
from histobench_plugins.tile_cnn.network import build_network
from histobench_plugins.tile_cnn.sliding import TILE_PX

VAL_BATCHES = 32


def train_network(
    options: TileCnn, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context
) -> keras.Model:
    """AdamW on one cycle, ending with the weights that had the lowest loss on val tiles."""
    keras.utils.set_random_seed(context.seed)
    network = build_network()
    optimiser = keras.optimizers.AdamW(options.lr, weight_decay=options.weight_decay)
    network.compile(optimiser, "categorical_crossentropy")
    resolutions = [options.mpp * scale for scale in options.scales]
    tiles = Crops(train, context, TILE_PX, resolutions, balanced=True, purity=options.purity)
    plain = dataclasses.replace(context, augmentation=Identity())
    val_tiles = Crops(val, plain, TILE_PX, options.mpp, balanced=True, purity=options.purity)
    best_loss, best_weights = math.inf, []
    for step in range(1, context.steps + 1):
        optimiser.learning_rate = options.lr * one_cycle(step, context.steps)
        network.reset_metrics()
        loss = network.train_on_batch(*_examples(*tiles.batch(step, options.batch), context))
        context.report(step, loss=float(loss))
        if step in validation_steps(context.steps, options.validations):
            network.reset_metrics()
            for batch in range(min(VAL_BATCHES, context.steps)):  # Keras returns the running mean
                val_loss = float(network.test_on_batch(*_examples(*val_tiles.batch(batch, options.batch), context)))
            context.report(step, val_loss=val_loss)
            if val_loss < best_loss:
                best_loss, best_weights = val_loss, network.get_weights()
    network.set_weights(best_weights)
    return network


def _examples(rgb: np.ndarray, labels: np.ndarray, context: Context) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tiles, their shares of (rest, target) among the labelled pixels, and weights that are 0 for unlabelled tiles."""
    labelled = np.count_nonzero(labels != IGNORE, axis=(1, 2))
    share = np.count_nonzero(labels == context.classes.target_index, axis=(1, 2)) / np.maximum(labelled, 1)
    return rgb.astype(np.float32), np.column_stack([1 - share, share]).astype(np.float32), (labelled > 0).astype(np.float32)
