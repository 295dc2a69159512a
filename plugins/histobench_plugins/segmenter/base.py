"""What every torch segmenter shares: its options, and its life as a method."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from histobench.api import (
    Block,
    Box,
    Classes,
    Context,
    Design,
    Device,
    Geometry,
    OpenCase,
    Setup,
    Slide,
    UserError,
    literal,
    predict_option,
    unstored_path,
)
from histobench_plugins.foreign.channels import class_table
from histobench_plugins.foreign.class_codes import better_labels
from histobench_plugins.frameworks.extras import TORCH
from histobench_plugins.segmenter import peaks
from histobench_plugins.segmenter.answering import BlendingMethod
from histobench_plugins.segmenter.blending import by_class
from histobench_plugins.segmenter.heads import BorderHead, CellHead, RegionHead, head_for
from histobench_plugins.segmenter.options import CELL_LOSS, PAPER_LOSS, Options
from histobench_plugins.segmenter.windows import Windows
from histobench_plugins.training.thresholds import load_threshold, save_threshold

if TYPE_CHECKING:
    from onnx import ModelProto
    from torch import Tensor, nn

PAPER = {"mpp": 0.39, "window_px": 512, "batch": 8, "lr": 1e-3, "loss": PAPER_LOSS, "validations": 20, "evenness": 0}
"""800 px patches of 0.25 µm, resized to 512 px, under the loss that the paper found best."""
NUCLEI = {
    "mpp": 0.25,
    "window_px": 128,
    "evenness": 0,
    "scales": (0.75, 0.87, 1, 1.15, 1.33),
    "small_share": 0,
    "scale_density": "auto",
}
CELLS = {
    "mpp": 0.75,
    "window_px": 96,
    "batch": 10,
    "evenness": 0,
    "small_share": 0,
    "scale_density": "auto",
    "loss": CELL_LOSS,
    "validations": 1,
}

SEAMLESS_PX = 32
"""With less overlap, the windows' edges show in the maps."""
LARGE_WINDOW_PX = 8 * SEAMLESS_PX
"""Networks that are trained on smaller windows lose Dice in any but those, at a quarter's overlap."""


def budgets(cpu: int) -> dict[str, int]:
    return {"smoke": 4, "cpu": cpu, "paper": 40_000}


@dataclass
class Segmenter(Options, BlendingMethod):
    """Define `network`, and this trains it, blends its windows, and saves it."""

    checkpoint: Path | None = unstored_path(None)
    """The whole network's weights, from a training elsewhere. They are scored as they are."""
    checkpoint_key: str | None = None
    """Which network to take, if the file holds several, such as `ema`."""
    checkpoint_classes: list[str] | None = None
    """The class of each of its channels. By default, they are the data set's classes in their order."""
    overlap: Annotated[float, Field(ge=0, le=0.5)] | None = predict_option(None)
    """The share by which prediction's windows of `window_px` overlap. Unset, they are the `usual_windows`."""
    flip_average: bool = predict_option(False)

    requires = TORCH
    steps = budgets(cpu=600)
    presets = {"paper": PAPER, "nuclei": NUCLEI, "cells": CELLS}
    earlier_defaults = {"split_by": "border", "small_share": 0}
    tasks = ("regions", "nuclei", "cells")
    weighs_classes = True

    @property
    def chooses_checkpoint(self) -> bool:
        return self.validations > 1

    @abstractmethod
    def network(self, classes: int) -> "nn.Module":
        """A new network from (n, 3, side, side) RGB, normalised as for ImageNet, to (n, classes, h, w) logits.

        Logits that are coarser than the pixels are interpolated.
        """

    def network_to_train(self, classes: int) -> "nn.Module":
        """The network that training starts from. Override this to fetch weights, which loading a run does not need."""
        return self.network(classes)

    def fused(self, network: "nn.Module") -> "nn.Module":
        """A faster network that predicts the same. It must leave `network` as it is."""
        return network

    def usual_windows(self) -> tuple[int, int]:
        """The side of prediction's windows, and their overlap, in pixels."""
        return self.window_px, self.window_px // 4

    @property
    def trained_elsewhere(self) -> bool:
        return self.checkpoint is not None

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        return tuple(name for name in classes.names if name in (self.checkpoint_classes or classes.names))

    @property
    def geometry(self) -> Geometry:
        """The margin holds every window that touches what is blended."""
        return Geometry(self.mpp, margin_px=self._side_px + self._reach_px)

    def start(self, setup: Setup) -> Device:
        from histobench_plugins.frameworks import torch_device

        self._device = torch_device.take_device(setup, self.mixed_precision)
        self._head: RegionHead | BorderHead | CellHead = head_for(setup, self)
        if channels := self.checkpoint_classes:
            if not self.checkpoint or setup.task != "regions":
                raise UserError("method.checkpoint_classes goes with method.checkpoint, on a data set of regions.")
            self._table = class_table(channels, setup.classes, "method.checkpoint_classes")
        if self.checkpoint and setup.task == "nuclei" and not self.split_by:
            raise UserError("Say what the checkpoint's three channels mean: method.split_by=distance, or border.")
        self._setup = setup
        torch_device.require_determinism(self._device, self.deterministic)
        return self._device

    def device_used(self) -> Device:
        return self._model.device_used()

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        import torch

        from histobench_plugins.segmenter.checkpoints import fill
        from histobench_plugins.segmenter.network import NetworkOnDevice
        from histobench_plugins.segmenter.training import Training

        self.threshold = peaks.USUAL_HEIGHT if context.task == "cells" else 0.5
        torch.manual_seed(context.seed)
        with context.starting_up():
            if self.checkpoint:
                network = self.network(len(self._channel_names))
                fill(network, self.checkpoint, self.checkpoint_key)
            else:
                network = self.network_to_train(len(self._channel_names))
            self._model = NetworkOnDevice(network, self._device, self.fused)
            training = None if self.checkpoint else Training(self._model, self, context)
        if training:
            training.run(train)
        self.threshold = 0  # so that every nucleus or cell is tried
        self.threshold = self._head.threshold(val, context)

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self._model.network.parameters())

    def save(self, folder: Path) -> None:
        self._model.save(folder / "weights.safetensors")
        save_threshold(self.threshold, folder)

    def load(self, folder: Path, setup: Setup) -> None:
        from histobench_plugins.segmenter.network import NetworkOnDevice

        self._model = NetworkOnDevice(self.network(len(self._channel_names)), self._device, self.fused)
        self._model.load(folder / "weights.safetensors")
        self.threshold = load_threshold(folder)

    def export(self) -> tuple["ModelProto", Design]:
        from histobench_plugins.segmenter.export import graph_of

        if self._has_own_predict:
            raise UserError(f"{type(self).__name__} has a `predict` of its own, which cannot be exported.")
        side_px, overlap_px = self._windows
        design = Design(
            mpp=self.mpp,
            classes=self._channel_names,
            window_px=side_px,
            overlap_px=overlap_px // 2 * 2,
            least_px=self._least_px,
            split_by=(self.split_by or "distance") if self._setup.task == "nuclei" else None,
            stains=self.stains,
        )
        if self._fits_the_slide:
            least_px = self.window_for(1)
            design.least_px = min(side_px, least_px)
            design.step_px = self.window_for(least_px + 1) - least_px or least_px
        return graph_of(self._model.network, design, self.flip_average)

    def look(self, slide: Slide) -> None:
        from histobench_plugins.segmenter.on_device import DeviceBlender

        super().look(slide)
        side_px, overlap_px = self._windows
        fitted = self.window_for if self._fits_the_slide else None
        windows = Windows(slide.size_at(self.mpp), side_px, side_px - overlap_px // 2 * 2, self._least_px, fitted)
        self._blender = DeviceBlender(windows, self._probabilities, self._model.batch_px)

    def review(self, confusion: np.ndarray) -> list[str]:
        """A checkpoint does not say in which order its channels are."""
        is_assumed = self.checkpoint and not self.checkpoint_classes and self._setup.task == "regions"
        names, target = self._setup.classes.names, self._head.target
        if is_assumed and len(confusion) == len(names) and (better := better_labels(confusion, target)):
            labels, best, now = better
            fitted = [names[label] for label in labels[:-1]]
            raise UserError(
                "The checkpoint's channels may not be in the data set's order. State them: with "
                f"'method.checkpoint_classes={literal(names)}' the Dice of {names[target]} is {now:.2f}, and with "
                f"'method.checkpoint_classes={literal(fitted)}' it is about {best:.2f}."
            )
        return []

    def _probabilities(self, rgb: np.ndarray) -> "Tensor":
        from histobench_plugins.frameworks.torch_device import upload

        scores = self._model.probabilities(rgb, self.flip_average)
        return by_class(scores, self._table, self._head.target, upload) if self.checkpoint_classes else scores

    def _blended(self, block: Block) -> tuple[Box, "Tensor"]:
        box = block.box.grown(-self._side_px)
        core = box.grown(-self._reach_px)
        return box, self._blender.blend(core, self._reach_px, lambda window: self.pixels_of(block.part(window)))

    @property
    def _channel_names(self) -> list[str]:
        return self.checkpoint_classes or self._head.channels

    @property
    def _windows(self) -> tuple[int, int]:
        return self.usual_windows() if self.overlap is None else (self.window_px, int(self.window_px * self.overlap))

    @property
    def _side_px(self) -> int:
        return self._windows[0]

    @property
    def _least_px(self) -> int:
        """Some networks take one size only."""
        return self._side_px if self._side_px % self.window_px else self.window_px

    @property
    def _fits_the_slide(self) -> bool:
        """Whether no window reaches far beyond the slide's edges."""
        return bool(self.small_share) and not self.checkpoint

    @property
    def _reach_px(self) -> int:
        """How far around its core a block is scored. A nucleus must be seen whole, and a subclass may smooth."""
        return self._head.reach_px + (self.window_px // 2 if self._has_own_predict else 0)
