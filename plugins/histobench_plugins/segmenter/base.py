"""What every torch segmenter shares: its options, and its life as a method."""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from histobench.api import (
    Block,
    Context,
    Count,
    Device,
    Fraction,
    Geometry,
    NonNegative,
    Nuclei,
    OpenCase,
    Positive,
    Setup,
    predict_option,
)
from histobench_plugins.loss_sums import loss_weights
from histobench_plugins.normalising import Normalising
from histobench_plugins.schedules import Schedule
from histobench_plugins.segmenter import borders
from histobench_plugins.stored import load_threshold, save_threshold

if TYPE_CHECKING:
    from torch import Tensor, nn

PAPER = {"mpp": 0.39, "window_px": 512, "batch": 8, "lr": 1e-3, "loss": "focal", "validations": 20, "evenness": 0}
"""800 px patches of 0.25 µm, resized to 512 px, under the loss that the paper found best."""


def budgets(cpu: int) -> dict[str, int]:
    return {"smoke": 4, "cpu": cpu, "paper": 40_000}


@dataclass
class Segmenter(Normalising):
    """Define `network`, and this trains it, blends its windows, and saves it."""

    mpp: Positive = 1.0
    window_px: Count = 256
    batch: Count = 4
    lr: Positive = 2e-3
    schedule: Schedule = "one_cycle"
    weight_decay: NonNegative = 0.01
    loss: str = "ce+target_dice"
    evenness: Fraction = 0.6
    """At 0 crops are drawn by area, and at 1 around every class as often."""
    validations: Count = 3
    """How often val is scored while training. The best of those models is kept."""
    mixed_precision: bool = True
    overlap: Annotated[float, Field(ge=0, le=0.5)] = predict_option(0.25)
    flip_average: bool = predict_option(False)

    losses: ClassVar[tuple[str, ...]] = ("ce", "focal", "dice", "tversky", "lovasz", "target_dice")
    steps = budgets(cpu=600)
    presets = {"paper": PAPER, "nuclei": {"mpp": 0.25, "window_px": 128, "evenness": 0}}
    tasks = ("regions", "nuclei")

    def __post_init__(self) -> None:
        loss_weights(self.loss, self.losses)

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

    def loss_of(self, network: "nn.Module", logits: "Tensor", labels: "Tensor", target: int) -> "Tensor":
        """The loss of a batch, for which `network` has just given `logits`."""
        from histobench_plugins.segmenter.losses import weighted_sum

        return weighted_sum(loss_weights(self.loss, self.losses), logits, labels, target)

    @property
    def stride_px(self) -> int:
        return self.window_px - 2 * int(self.window_px * self.overlap / 2)

    @property
    def geometry(self) -> Geometry:
        rim = (self.window_px - self.stride_px) // 2
        # The windows of the neighbouring cells reach into the core, so they must be whole too.
        cells = bool(rim) + (math.ceil(borders.REACH_UM / self.mpp / self.stride_px) if self._task == "nuclei" else 0)
        return Geometry(self.mpp, margin_px=cells * self.stride_px + rim, align_px=self.stride_px)

    def start(self, setup: Setup) -> Device:
        from histobench_plugins.frameworks.torch_device import take_device

        self._device, self._task = take_device(setup, self.mixed_precision), setup.task
        return self._device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        import torch

        from histobench_plugins.segmenter.model import Model
        from histobench_plugins.segmenter.training import Training

        self.threshold = 0.5
        torch.manual_seed(context.seed)
        self._model = Model(self.network_to_train(outputs(context)), self._device)
        Training(self._model, self).run(train, context)
        self.threshold = context.best_threshold() if context.task == "regions" else 0.5

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self._model.network.parameters())

    def save(self, folder: Path) -> None:
        self._model.save(folder / "weights.safetensors")
        save_threshold(self.threshold, folder)

    def load(self, folder: Path, setup: Setup) -> None:
        from histobench_plugins.segmenter.model import Model

        self._model = Model(self.network(outputs(setup)), self._device)
        self._model.load(folder / "weights.safetensors")
        self.threshold = load_threshold(folder)

    def predict(self, block: Block) -> np.ndarray | Nuclei:
        from histobench_plugins.segmenter.windows import blend

        # On a CPU, a batch's size changes the rounding, and single windows are as fast.
        batch = 1 if self._device.kind == "cpu" else 32
        probabilities = partial(self._model.probabilities, flip_average=self.flip_average)
        scores = blend(
            probabilities, dataclasses.replace(block, rgb=self.pixels_of(block)), self.window_px, self.stride_px, batch
        )
        return borders.nuclei_of(scores, self.mpp) if self._task == "nuclei" else scores


def outputs(setup: Setup) -> int:
    return len(borders.CLASSES if setup.task == "nuclei" else setup.classes.names)
