"""Training on balanced tiles."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import keras
import numpy as np

from histobench.api import IGNORE, Context, Crops, OpenCase
from histobench_plugins.frameworks.keras_losses import weighted_sum
from histobench_plugins.frameworks.keras_weights import load_arrays, save_arrays
from histobench_plugins.tile_cnn.fused import FusedNormalization
from histobench_plugins.tile_cnn.network import build_network
from histobench_plugins.tile_cnn.options import Options
from histobench_plugins.tile_cnn.sliding import TILE_PX
from histobench_plugins.training.loss_sums import KERAS_LOSSES, loss_weights
from histobench_plugins.training.schedules import rate_share, validation_steps

VAL_BATCHES = 32
OPTIMISERS = {"adamw": keras.optimizers.AdamW, "sgd": partial(keras.optimizers.SGD, momentum=0.75)}


class Training:
    """It ends with the weights that scored best on val.

    `use` makes the method predict with a network. `classify` then gives the target's score for each of some tiles.
    """

    def __init__(
        self,
        options: Options,
        context: Context,
        use: Callable[[keras.Model], None],
        classify: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        keras.utils.set_random_seed(context.seed)
        self.options, self.context, self._use, self._classify = options, context, use, classify
        self.network = build_network(FusedNormalization)
        self.optimiser = OPTIMISERS[options.optimiser](options.lr, weight_decay=options.weight_decay)
        self._loss = weighted_sum(loss_weights(options.loss, KERAS_LOSSES))
        self.network.compile(self.optimiser, self._loss)
        self.network.optimizer.build(self.network.trainable_variables)  # so that a checkpoint can be loaded into it
        self.val_losses: list[float] = []
        self.best_score = -np.inf
        self.best_weights: list[np.ndarray] = []

    def run(self, train: Sequence[OpenCase], val: Sequence[OpenCase]) -> keras.Model:
        options, context = self.options, self.context
        resolutions = [options.mpp * scale for scale in options.scales]
        tiles_of = partial(Crops, size_px=TILE_PX, balanced=True, purity=options.purity, pixels=options.training_pixels)
        tiles = tiles_of(train, context, mpp=resolutions)
        val_tiles = tiles_of(val, context, mpp=options.mpp, augmented=False)
        val_batches = [val_tiles.batch(index, options.batch) for index in range(min(VAL_BATCHES, context.steps))]
        validations = validation_steps(context.steps, options.validations)
        for step in context.resumable(self.save, self.load):
            self.optimiser.learning_rate = options.lr * rate_share(options.schedule, step, context.steps)
            self.network.reset_metrics()
            rgb, labels = tiles.batch(step, options.batch)
            context.report(step, loss=self._learn(rgb.astype(np.float32), _shares(labels, context)))
            if step in validations:
                self._use(self.network)
                self.val_losses.append(fmean(self._loss_on(*batch) for batch in val_batches))
                context.report(step, val_loss=self.val_losses[-1])
                if (score := context.score(step)) > self.best_score:
                    self.best_score, self.best_weights = score, self.network.get_weights()
                lowest = np.argmin(np.nan_to_num(self.val_losses, nan=np.inf))
                if len(self.val_losses) - 1 - lowest == options.patience:
                    break
        self.network.set_weights(self.best_weights)
        return self.network

    def save(self, folder: Path) -> None:
        save_arrays([keras.ops.convert_to_numpy(each) for each in self._variables()], folder / "state.safetensors")
        save_arrays([np.array([self.best_score, *self.val_losses]), *self.best_weights], folder / "best.safetensors")

    def load(self, folder: Path) -> None:
        # Only a training in float16 has the last few, which scale its loss.
        for variable, value in zip(self._variables(), load_arrays(folder / "state.safetensors"), strict=False):
            variable.assign(value)
        numbers, *self.best_weights = load_arrays(folder / "best.safetensors")
        self.best_score, *self.val_losses = numbers.tolist()

    def _learn(self, tiles: np.ndarray, shares: np.ndarray) -> float:
        """Loss scaling skips a step that overflows float16, but the normalisation's statistics would keep its NaN."""
        statistics = self.network.non_trainable_weights if self.network.compute_dtype == "float16" else []
        before = [keras.ops.copy(each) for each in statistics]
        loss = float(self.network.train_on_batch(tiles, shares))
        if not np.isfinite(loss):
            for variable, value in zip(statistics, before, strict=True):
                variable.assign(value)
        return loss

    def _variables(self) -> list[keras.Variable]:
        variables = [*self.network.weights, *self.optimiser.variables, *self.network.optimizer.variables]
        return list({id(each): each for each in variables}.values())

    def _loss_on(self, rgb: np.ndarray, labels: np.ndarray) -> float:
        shares = _shares(labels, self.context)
        target = self._classify(rgb)
        scores = np.column_stack([1 - target, target])
        return float(self._loss(keras.ops.convert_to_tensor(shares), keras.ops.convert_to_tensor(scores)))


def _shares(labels: np.ndarray, context: Context) -> np.ndarray:
    """Each tile's shares of (rest, target) among the labelled pixels: both 0 where there are none."""
    labelled = np.count_nonzero(labels != IGNORE, axis=(1, 2))
    target = np.count_nonzero(labels == context.classes.target_index, axis=(1, 2))
    shares = np.column_stack([labelled - target, target]) / np.maximum(labelled, 1)[:, None]
    return shares.astype(np.float32)
