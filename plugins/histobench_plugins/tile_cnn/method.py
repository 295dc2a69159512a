"""The tile CNN as a method."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from histobench.api import Block, Context, Design, Device, Geometry, OpenCase, Setup, UserError, predict_option
from histobench_plugins.frameworks.extras import KERAS
from histobench_plugins.frameworks.keras_device import device_of, gpu_obstacle, start_keras
from histobench_plugins.frameworks.keras_weights import load_arrays, save_arrays
from histobench_plugins.tile_cnn.options import Options
from histobench_plugins.tile_cnn.sliding import (
    STRIDE_PX,
    TILE_PX,
    Layer,
    OnePass,
    checked_layers,
    mean_over_windows,
    window_scores,
)
from histobench_plugins.training.loss_sums import KERAS_LOSSES, loss_weights
from histobench_plugins.training.thresholds import load_threshold, save_threshold

if TYPE_CHECKING:
    import keras
    from onnx import ModelProto

EXPORTED_MAP_PX = 1024
PAPER = {
    "mpp": 1.0,
    "scales": (1, 1.5, 2),
    "purity": 1.0,
    "batch": 64,
    "loss": "mse",
    "optimiser": "sgd",
    "lr": 1e-4,
    "schedule": "constant",
    "weight_decay": 0.01,
    "validations": 50,
    "patience": 10,
}


@dataclass
class TileCnn(Options):
    """Scores 128 px windows every `step_px`. A pixel's score is the mean of the windows that cover it."""

    step_px: Literal[8, 16, 32, 64, 128] = predict_option(32)

    training_requires = KERAS
    target_only = True
    steps = {"smoke": 10, "cpu": 3000, "paper": 100_000}
    presets = {"paper": PAPER}
    definition = "a convolutional classifier of tiles, applied in a sliding window"

    def __post_init__(self) -> None:
        loss_weights(self.loss, KERAS_LOSSES)

    @property
    def chooses_checkpoint(self) -> bool:
        return self.validations > 1

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.mpp, margin_px=TILE_PX - self.step_px, align_px=self.step_px)

    def start(self, setup: Setup) -> Device:
        """Predicting on a CPU needs no Keras, whose import would take longer than a slide."""
        obstacle = "" if setup.device == "cpu" else gpu_obstacle(setup)
        if setup.training or not (setup.device == "cpu" or obstacle):
            device = start_keras(setup, self.mixed_precision, self.deterministic)
        else:
            device = Device(backend="numpy", why_not_gpu=obstacle)
        self._used = Device(backend="numba")
        self._target = setup.classes.target
        self._one_pass: OnePass = self._keras_pass
        if device.kind == "cpu":
            from histobench_plugins.tile_cnn import compiled

            self._one_pass = compiled.one_pass
        return device

    def device_used(self) -> Device:
        """That of the network while it trains, and else of the last pass."""
        if "_network" in vars(self):
            convolution = self._network.layers[1]
            return device_of(convolution.kernel.value, convolution.compute_dtype)
        return self._used

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        from histobench_plugins.tile_cnn.training import Training

        training = Training(self, context, self.use, self.classify)
        self.use(training.network)
        self.use(training.run(train, val))
        self.threshold = context.best_threshold()

    def use(self, network: "keras.Model") -> None:
        """Predict with the network as it now stands."""
        from histobench_plugins.tile_cnn.network import folded

        self._network = network
        self._layers: list[Layer] = folded(network)

    def classify(self, tiles: np.ndarray) -> np.ndarray:
        """The target's score for each of (n, 128, 128, 3) uint8 tiles. Side by side, they take one pass."""
        return window_scores(self._one_pass, self._layers, np.hstack(list(tiles)), TILE_PX)[0]

    def parameter_count(self) -> int:
        return self._network.count_params()

    def save(self, folder: Path) -> None:
        """model.keras is for plain Keras. Such a file can describe code, so a run is never loaded from it."""
        from histobench_plugins.tile_cnn.network import build_network

        plain = build_network()
        plain.set_weights(self._network.get_weights())
        plain.save(folder / "model.keras")
        save_arrays([array for layer in self._layers for array in layer], folder / "folded.safetensors")
        save_threshold(self.threshold, folder)

    def load(self, folder: Path, setup: Setup) -> None:
        arrays = load_arrays(folder / "folded.safetensors")
        self._layers = checked_layers(list(map(Layer, arrays[::2], arrays[1::2])))
        self.threshold = load_threshold(folder)

    def export(self) -> tuple["ModelProto", Design]:
        from histobench_plugins.tile_cnn.export import graph_of

        if self.step_px < STRIDE_PX:
            raise UserError(f"Only an entry whose method.step_px is {STRIDE_PX} or more can be exported.")
        crop_px = self.geometry.margin_px
        design = Design(
            mpp=self.mpp,
            classes=[self._target],
            window_px=EXPORTED_MAP_PX + 2 * crop_px,
            crop_px=crop_px,
            least_px=self.step_px,
            step_px=self.step_px,
            stains=self.stains,
        )
        return graph_of(self._layers, self.step_px), design

    def predict(self, block: Block) -> np.ndarray:
        scores = window_scores(self._one_pass, self._layers, self.pixels_of(block), self.step_px)
        return np.pad(mean_over_windows(scores, self.step_px), self.geometry.margin_px // self.step_px)

    def _keras_pass(self, layers: Sequence[Layer], rgb: np.ndarray, step: int) -> np.ndarray:
        import keras

        from histobench_plugins.tile_cnn.network import one_pass

        scores = one_pass(layers, rgb, step)
        self._used = device_of(scores, keras.backend.standardize_dtype(scores.dtype))
        return keras.ops.convert_to_numpy(scores)
