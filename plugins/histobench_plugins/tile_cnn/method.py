"""The tile CNN as a method."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from histobench.api import (
    Block,
    Context,
    Count,
    Device,
    Fraction,
    Geometry,
    Method,
    NonNegative,
    OpenCase,
    Positive,
    Setup,
    predict_option,
)
from histobench_plugins.frameworks.keras_device import start_keras
from histobench_plugins.frameworks.keras_weights import load_arrays, save_arrays
from histobench_plugins.tile_cnn.sliding import TILE_PX, Layer, mean_over_windows, window_scores

if TYPE_CHECKING:
    import keras


@dataclass
class TileCnn(Method):
    """Scores 128 px windows every `step_px`. A pixel's score is the mean of the windows that cover it."""

    mpp: Positive = 0.8
    scales: tuple[Positive, ...] = (0.8, 1.0, 1.25)
    """Training tiles are cut at these multiples of `mpp`."""
    purity: Fraction = 0.0
    """The share of a training tile that must be of one kind. A mixed tile is labelled with its share of target."""
    batch: Count = 32
    lr: Positive = 5e-3
    weight_decay: NonNegative = 0.05
    validations: Count = 4
    step_px: Literal[8, 16, 32, 64, 128] = predict_option(32)

    target_only = True
    steps = {"smoke": 10, "cpu": 3000, "paper": 100_000}  # noqa: RUF012

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.mpp, margin_px=TILE_PX - self.step_px, align_px=self.step_px)

    def start(self, setup: Setup) -> Device:
        device = start_keras(setup)
        from histobench_plugins.tile_cnn import compiled, network

        self._one_pass = compiled.one_pass if device.kind == "cpu" else network.one_pass
        return device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        from histobench_plugins.tile_cnn.training import Training

        self._use(Training(self, context).run(train, val))
        self.threshold = context.best_threshold()

    def parameter_count(self) -> int:
        return self._network.count_params()

    def save(self, folder: Path) -> None:
        save_arrays(self._network.get_weights(), folder / "weights.safetensors")
        (folder / "threshold.json").write_text(json.dumps(self.threshold))

    def load(self, folder: Path, setup: Setup) -> None:
        from histobench_plugins.tile_cnn.network import build_network

        network = build_network()
        network.set_weights(load_arrays(folder / "weights.safetensors"))
        self._use(network)
        self.threshold = float(json.loads((folder / "threshold.json").read_text()))

    def predict(self, block: Block) -> np.ndarray:
        cells = mean_over_windows(window_scores(self._one_pass, self._layers, block.rgb, self.step_px), self.step_px)
        return np.pad(cells, self.geometry.margin_px // self.step_px)

    def _use(self, network: "keras.Model") -> None:
        from histobench_plugins.tile_cnn.network import folded

        self._network = network
        self._layers: list[Layer] = folded(network)
