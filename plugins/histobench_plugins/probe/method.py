"""The probe's life as a method."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from histobench.api import (
    Block,
    Box,
    Context,
    Design,
    Device,
    Geometry,
    OpenCase,
    Setup,
    Slide,
    UserError,
    predict_option,
    rounded_up,
)
from histobench_plugins.encoders.presets import PRESETS
from histobench_plugins.frameworks.extras import TORCH
from histobench_plugins.probe.options import Options
from histobench_plugins.probe.samples import class_shares, training_batches, wanted_windows, within_limit
from histobench_plugins.segmenter.answering import BlendingMethod
from histobench_plugins.segmenter.blending import token_scores
from histobench_plugins.segmenter.heads import RegionHead
from histobench_plugins.segmenter.windows import windows_of
from histobench_plugins.training.loss_sums import SEGMENTER_LOSSES, loss_weights
from histobench_plugins.training.thresholds import load_threshold, save_threshold

if TYPE_CHECKING:
    from onnx import ModelProto
    from torch import Tensor

    from histobench_plugins.probe.network import Cache

DINOV2_DEPTH = 12
CPU_BATCH, GPU_BATCH = 4, 16


@dataclass
class Probe(Options, BlendingMethod):
    """A small head on a frozen vision transformer. Its features are cached, so further seeds and folds are quick."""

    requires = TORCH
    weighs_classes = True

    overlap: Annotated[float, Field(ge=0, le=0.5)] = predict_option(0.25)
    """The share by which prediction's windows overlap."""

    steps = {"smoke": 4, "cpu": 500, "paper": 5000}
    presets = PRESETS
    earlier_defaults = {"small_share": 0}
    definition = "a small head on a frozen vision transformer"

    def __post_init__(self) -> None:
        self.check_encoder()
        loss_weights(self.loss, SEGMENTER_LOSSES)
        self._cache: Cache | None = None

    @property
    def chooses_checkpoint(self) -> bool:
        return self.validations > 1

    @property
    def geometry(self) -> Geometry:
        """The margin holds every window with a token that is pooled."""
        return Geometry(self.mpp, self._side_px + self._context_tokens * self._patch_px, self._patch_px)

    def start(self, setup: Setup) -> Device:
        from histobench_plugins.frameworks import torch_device

        self._classes = setup.classes
        self._head = RegionHead(setup)
        import_module("histobench_plugins.probe.training")
        self._device = torch_device.take_device(setup, self.mixed_precision)
        torch_device.require_determinism(self._device, self.deterministic)
        return self._device

    def device_used(self) -> Device:
        from histobench_plugins.frameworks.torch_device import device_of

        return device_of(self._network.head.projection.weight, self._device.precision)

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        import torch

        from histobench_plugins.probe.training import train_head

        torch.manual_seed(context.seed)
        with context.starting_up():
            self._build(fetch=self.pretrained)
        self.threshold = 0.5
        self._cache = context.cached
        train_head(self._network, self._samples(train, context), self, context)
        self.threshold = context.best_threshold()
        self._cache = None

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self._network.parameters())

    def save(self, folder: Path) -> None:
        from safetensors.torch import save_file

        from histobench_plugins.segmenter.network import on_host

        save_file(on_host(self._network.state_dict()), folder / "weights.safetensors")
        (folder / "windows.json").write_text(json.dumps(self._windows_used))
        save_threshold(self.threshold, folder)
        self.save_design(folder)

    def load(self, folder: Path, setup: Setup) -> None:
        from safetensors.torch import load_file

        self.load_design(folder)
        self._build(fetch=False)
        self._network.load_state_dict(load_file(folder / "weights.safetensors"))
        self._windows_used = json.loads((folder / "windows.json").read_text())
        self.threshold = load_threshold(folder)

    def review(self, confusion: np.ndarray) -> list[str]:
        used, wanted = self._windows_used
        note = f"The probe trained on a sample of {used:,} of {wanted:,} windows. Raise method.memory_gb to use more."
        return [note] if used < wanted else []

    def export(self) -> tuple["ModelProto", Design]:
        from histobench_plugins.probe.export import graph_of

        return graph_of(self._network, self._layout.least_px or self._side_px), self._layout

    def look(self, slide: Slide) -> None:
        from histobench_plugins.segmenter.on_device import DeviceBlender

        super().look(slide)
        windows = windows_of(self._layout, slide)
        batch_px = 0 if self._device.kind == "cpu" else GPU_BATCH * windows.side_px**2
        self._blender = DeviceBlender(windows, self._projected, batch_px)

    def _blended(self, block: Block) -> tuple[Box, "Tensor"]:
        from histobench_plugins.frameworks.torch_device import without_gradients

        def read(box: Box) -> np.ndarray:
            return self.pixels_of(block.part(box))

        core = block.box.grown(-self.geometry.margin_px)
        with without_gradients():
            return core, token_scores(
                self._blender, core, self._patch_px, self._context_tokens, read, self._network.scores
            )

    @property
    def _layout(self) -> Design:
        """How it is run over a slide."""
        least_px = self._window_for(1) if self.small_share else self._side_px
        return Design(
            mpp=self.mpp,
            classes=list(self._classes.names),
            window_px=self._side_px,
            overlap_px=int(self._side_px // self._patch_px * self.overlap) // 2 * 2 * self._patch_px,
            least_px=least_px,
            step_px=least_px if self.small_share else None,
            token_px=self._patch_px,
            context_tokens=self._context_tokens,
            stains=self.stains,
        )

    def _window_for(self, length_px: int) -> int:
        """The side of the smallest window that holds so many pixels."""
        return rounded_up(length_px, self._patch_px) if self._network.encoder.takes_any_size else self._side_px

    def _projected(self, rgb: np.ndarray) -> "Tensor":
        """Only a fit's trials on val use the cache: a prediction that is timed must pay for its encoding."""
        from histobench_plugins.frameworks.torch_device import upload

        network = self._network
        tokens = upload(network.cached(rgb, self._cache), self._device.kind) if self._cache else network.encode(rgb)
        return network.project(tokens)

    def _build(self, fetch: bool) -> None:
        from histobench_plugins.probe.network import Head, Network

        normalisation = self.normalisation  # if it is unknown, that is told before any download
        encoder = self.new_encoder(self.window_px, DINOV2_DEPTH, fetch)
        taps = sorted({math.ceil(round(share * encoder.depth, 1)) - 1 for share in self.taps} - {-1}) or [0]
        encoder.keep(taps[-1] + 1)
        head = Head(encoder.width * len(taps), self.width, self.pools, self.dropout, len(self._classes.names))
        self._patch_px: int = encoder.patch_px
        self._side_px = rounded_up(self.window_px, self._patch_px)
        self._network = Network(encoder, self._side_px, taps, normalisation, head, self._device)

    def _samples(self, train: Sequence[OpenCase], context: Context) -> list[tuple[np.ndarray, np.ndarray]]:
        tokens = (self._side_px // self._patch_px) ** 2
        window_bytes = (1 + self.small_share) * 2 * self._network.head.projection.in_features * tokens
        if not (limit := int(self.memory_gb * 1e9 / window_bytes)):
            raise UserError(f"method.memory_gb is too small for one window, which takes {window_bytes / 1e9:.4f}.")
        wanted = [
            wanted_windows(case, self._side_px * self.mpp, self.views)
            for case in context.track(train, "reading labels")
        ]
        counts = within_limit(wanted, [case.patient for case in train], limit).tolist()
        self._windows_used = [sum(counts), sum(wanted)]
        samples: list[tuple[np.ndarray, np.ndarray]] = []
        batch = CPU_BATCH if self._device.kind == "cpu" else GPU_BATCH
        for case, count in context.track([each for each in zip(train, counts, strict=True) if each[1]], "encoding"):
            for rgb, labels in training_batches(case, count, batch, self._side_px, self._window_for, self, context):
                shares = class_shares(labels, len(self._classes.names), self._patch_px)
                samples += zip(self._network.cached(rgb, context.cached), shares, strict=True)
            case.forget()
        return samples

    @property
    def _context_tokens(self) -> int:
        """Half of the widest mean, and one for interpolation."""
        return max(self.pools, default=1) // 2 + 1
