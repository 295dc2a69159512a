"""Training on balanced tiles."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from histobench.api import IGNORE, Context, Crops, OpenCase
from histobench_plugins.augment.policies import Identity
from histobench_plugins.frameworks.keras_weights import load_arrays, save_arrays
from histobench_plugins.schedules import one_cycle, validation_steps
from histobench_plugins.tile_cnn.method import TileCnn
from histobench_plugins.tile_cnn.network import build_network
from histobench_plugins.tile_cnn.sliding import TILE_PX

VAL_BATCHES = 32


class Training:
    """AdamW on one cycle, ending with the weights that had the lowest loss on val tiles."""

    def __init__(self, options: TileCnn, context: Context) -> None:
        keras.utils.set_random_seed(context.seed)
        self.options, self.context = options, context
        self.network = build_network()
        self.optimiser = keras.optimizers.AdamW(options.lr, weight_decay=options.weight_decay)
        self.network.compile(self.optimiser, "categorical_crossentropy")
        self.network.optimizer.build(self.network.trainable_variables)  # so that a checkpoint can be loaded into it
        self.best_loss = math.inf
        self.best_weights: list[np.ndarray] = []

    def run(self, train: Sequence[OpenCase], val: Sequence[OpenCase]) -> keras.Model:
        options, context = self.options, self.context
        resolutions = [options.mpp * scale for scale in options.scales]
        tiles = Crops(train, context, TILE_PX, resolutions, balanced=True, purity=options.purity)
        plain = dataclasses.replace(context, augmentation=Identity())
        val_tiles = Crops(val, plain, TILE_PX, options.mpp, balanced=True, purity=options.purity)
        for step in context.resumable(self.save, self.load):
            self.optimiser.learning_rate = options.lr * one_cycle(step, context.steps)
            self.network.reset_metrics()
            loss = self.network.train_on_batch(*_examples(*tiles.batch(step, options.batch), context))
            context.report(step, loss=float(loss))
            if step in validation_steps(context.steps, options.validations):
                context.report(step, val_loss=(val_loss := self._loss_on(val_tiles)))
                if val_loss < self.best_loss:
                    self.best_loss, self.best_weights = val_loss, self.network.get_weights()
        self.network.set_weights(self.best_weights)
        return self.network

    def save(self, folder: Path) -> None:
        save_arrays([variable.numpy() for variable in self._variables()], folder / "state.safetensors")
        save_arrays([np.array(self.best_loss), *self.best_weights], folder / "best.safetensors")

    def load(self, folder: Path) -> None:
        for variable, value in zip(self._variables(), load_arrays(folder / "state.safetensors"), strict=True):
            variable.assign(value)
        best_loss, *self.best_weights = load_arrays(folder / "best.safetensors")
        self.best_loss = float(best_loss)

    def _variables(self) -> list[keras.Variable]:
        return [*self.network.weights, *self.network.optimizer.variables]

    def _loss_on(self, tiles: Crops) -> float:
        self.network.reset_metrics()
        for batch in range(min(VAL_BATCHES, self.context.steps)):
            running_mean = self.network.test_on_batch(*_examples(*tiles.batch(batch, self.options.batch), self.context))
        return float(running_mean)


def _examples(rgb: np.ndarray, labels: np.ndarray, context: Context) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tiles, their shares of (rest, target) among the labelled pixels, and weights that are 0 for unlabelled tiles."""
    labelled = np.count_nonzero(labels != IGNORE, axis=(1, 2))
    share = np.count_nonzero(labels == context.classes.target_index, axis=(1, 2)) / np.maximum(labelled, 1)
    return (
        rgb.astype(np.float32),
        np.column_stack([1 - share, share]).astype(np.float32),
        (labelled > 0).astype(np.float32),
    )
