"""What every torch segmenter shares: its options, and its life as a method."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from histobench.api import (
    Block,
    Context,
    Count,
    Device,
    Geometry,
    Method,
    NonNegative,
    OpenCase,
    Positive,
    Setup,
    predict_option,
)

if TYPE_CHECKING:
    from torch import nn


@dataclass
class Segmenter(Method):
    """Define `network`, and this trains it, blends its windows, and saves it."""

    mpp: Positive = 1.0
    window_px: Count = 256
    batch: Count = 4
    lr: Positive = 2e-3
    weight_decay: NonNegative = 0.01
    validations: Count = 3
    """How often val is scored while training. The best of those models is kept."""
    mixed_precision: bool = True
    overlap: Annotated[float, Field(ge=0, le=0.5)] = predict_option(0.25)

    steps = {"smoke": 4, "cpu": 600, "paper": 40_000}  # noqa: RUF012

    @abstractmethod
    def network(self, classes: int) -> "nn.Module":
        """A new network from (n, 3, side, side) RGB, normalised as for ImageNet, to (n, classes, h, w) logits.

        Logits that are coarser than the pixels are interpolated.
        """

    def network_to_train(self, classes: int) -> "nn.Module":
        """The network that training starts from. Override this to fetch weights, which loading a run does not need."""
        return self.network(classes)

    def lr_of(self, parameter: str) -> float:
        """The peak learning rate of the parameter with this name. At 0 it is frozen."""
        return self.lr

    @property
    def stride_px(self) -> int:
        return self.window_px - 2 * int(self.window_px * self.overlap / 2)

    @property
    def geometry(self) -> Geometry:
        rim = (self.window_px - self.stride_px) // 2
        # The windows of the neighbouring cells reach into the core, so they must be whole too.
        return Geometry(self.mpp, margin_px=self.stride_px + rim if rim else 0, align_px=self.stride_px)

    def start(self, setup: Setup) -> Device:
        from histobench_plugins.frameworks.torch_device import take_device

        self._device = take_device(setup, self.mixed_precision)
        return self._device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        import torch

        from histobench_plugins.segmenter.model import Model
        from histobench_plugins.segmenter.training import Training

        self.threshold = 0.5
        torch.manual_seed(context.seed)
        self._model = Model(self.network_to_train(len(context.classes.names)), self._device)
        Training(self._model, self).run(train, context)
        self.threshold = context.best_threshold()

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self._model.network.parameters())

    def save(self, folder: Path) -> None:
        self._model.save(folder / "weights.safetensors")
        (folder / "threshold.json").write_text(json.dumps(self.threshold))

    def load(self, folder: Path, setup: Setup) -> None:
        from histobench_plugins.segmenter.model import Model

        self._model = Model(self.network(len(setup.classes.names)), self._device)
        self._model.load(folder / "weights.safetensors")
        self.threshold = float(json.loads((folder / "threshold.json").read_text()))

    def predict(self, block: Block) -> np.ndarray:
        from histobench_plugins.segmenter.windows import blend

        # On a CPU, a batch's size changes the rounding, and single windows are as fast.
        batch = 1 if self._device.kind == "cpu" else 32
        return blend(self._model.probabilities, block, self.window_px, self.stride_px, batch)
