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
    Device,
    Geometry,
    OpenCase,
    Setup,
    Size,
    Slide,
    UserError,
    predict_option,
)
from histobench_plugins.encoders.presets import PRESETS
from histobench_plugins.loss_sums import SEGMENTER_LOSSES, loss_weights
from histobench_plugins.probe.options import Options
from histobench_plugins.probe.samples import class_shares, wanted_windows, windows_of, within_limit
from histobench_plugins.segmenter.scores import ScoresOnDevice
from histobench_plugins.segmenter.windows import Windows
from histobench_plugins.stored import load_threshold, save_threshold

if TYPE_CHECKING:
    from torch import Tensor

    from histobench_plugins.probe.network import Cache

DINOV2_DEPTH = 12
CPU_BATCH, GPU_BATCH = 4, 16


@dataclass
class Probe(Options, ScoresOnDevice):
    """A small head on a frozen vision transformer. Its features are cached, so further seeds and folds are quick."""

    chooses_checkpoint = True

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
    def geometry(self) -> Geometry:
        """The margin holds every window with a token that is pooled."""
        return Geometry(self.mpp, self._side_px + self._reach * self._patch_px, self._patch_px)

    def start(self, setup: Setup) -> Device:
        from histobench_plugins.frameworks import torch_device

        super().start(setup)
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
        self.threshold, self._cache = 0.5, context.cached
        train_head(self._network, self._samples(train, context), self, context)
        self.threshold, self._cache = context.best_threshold(), None

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self._network.parameters())

    def save(self, folder: Path) -> None:
        from safetensors.torch import save_file

        from histobench_plugins.segmenter.model import on_host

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
        return [note] * (used < wanted)

    def look(self, slide: Slide) -> None:
        from histobench_plugins.segmenter.blending import Blender

        super().look(slide)
        side = self._side_px // self._patch_px
        self._tokens = Box(0, 0, *(math.ceil(length / self._patch_px) for length in slide.size_at(self.mpp)))
        size, stride = Size(self._tokens.width, self._tokens.height), side - int(side * self.overlap) // 2 * 2
        windows = Windows(size, side, stride, side, self._tokens_for if self.small_share else None)
        self._blender = Blender(windows, self._projected, GPU_BATCH * side**2 * (self._device.kind != "cpu"))

    def scores(self, block: Block, core: Box) -> "Tensor":
        """The windows' projected tokens are joined into one map, so the head's means reach across their edges."""
        from torch.nn import functional

        from histobench_plugins.frameworks.torch_device import without_gradients

        patch_px = self._patch_px
        tokens = Box(*(each // patch_px for each in (core.x, core.y, core.width, core.height)))
        inside = (around := tokens.grown(self._reach)).clipped(self._tokens)

        def pixels(box: Box) -> Box:
            return Box(*(each * patch_px for each in (box.x, box.y, box.width, box.height)))

        with without_gradients():
            joined = self._blender.blend(tokens, self._reach, lambda box: self.pixels_of(block.part(pixels(box))))
            shares = self._network.head.classify(joined[None, :, *inside.within(around).slices]).softmax(dim=1)
            scores = functional.interpolate(shares.contiguous(), scale_factor=patch_px, mode="bilinear")
        return scores[0, :, *core.within(pixels(inside)).slices]

    def _tokens_for(self, count: int) -> int:
        """The side of the smallest window that holds so many tokens."""
        return count if self._network.encoder.takes_any_size else self._side_px // self._patch_px

    def _window_for(self, length_px: int) -> int:
        return self._tokens_for(math.ceil(length_px / self._patch_px)) * self._patch_px

    def _projected(self, rgb: np.ndarray) -> "Tensor":
        """Only a fit's trials on val use the cache: a prediction that is timed must pay for its encoding."""
        from histobench_plugins.frameworks.torch_device import upload

        network = self._network
        tokens = upload(network.cached(rgb, self._cache), self._device.kind) if self._cache else network.encode(rgb)
        return network.project(tokens)

    def _build(self, fetch: bool) -> None:
        from histobench_plugins.probe.network import Head, Network

        normalisation, encoder = self.normalisation, self.new_encoder(self.window_px, DINOV2_DEPTH, fetch)
        taps = sorted({math.ceil(round(share * encoder.depth, 1)) - 1 for share in self.taps} - {-1} or {0})
        encoder.keep(taps[-1] + 1)
        head = Head(encoder.width * len(taps), self.width, self.pools, self.dropout, len(self._classes.names))
        self._patch_px: int = encoder.patch_px
        self._side_px = self.window_px + -self.window_px % self._patch_px
        self._network = Network(encoder, self._side_px, taps, normalisation, head, self._device)

    def _samples(self, train: Sequence[OpenCase], context: Context) -> list[tuple[np.ndarray, np.ndarray]]:
        window_bytes = (
            (1 + self.small_share)
            * 2
            * self._network.head.projection.in_features
            * (self._side_px // self._patch_px) ** 2
        )
        if not (limit := int(self.memory_gb * 1e9 / window_bytes)):
            raise UserError(f"method.memory_gb is too small for one window, which takes {window_bytes / 1e9:.4f}.")
        wanted = [
            wanted_windows(case, self._side_px * self.mpp, self.views)
            for case in context.track(train, "reading labels")
        ]
        counts = within_limit(wanted, [case.patient for case in train], limit).tolist()
        self._windows_used, samples = [sum(counts), sum(wanted)], list[tuple[np.ndarray, np.ndarray]]()
        batch = CPU_BATCH if self._device.kind == "cpu" else GPU_BATCH
        for case, count in context.track([each for each in zip(train, counts, strict=True) if each[1]], "encoding"):
            for rgb, labels in windows_of(case, count, batch, self._side_px, self._window_for, self, context):
                shares = class_shares(labels, len(self._classes.names), self._patch_px)
                samples += zip(self._network.cached(rgb, context.cached), shares, strict=True)
            case.forget()
        return samples

    @property
    def _reach(self) -> int:
        """In tokens: half of the widest mean, and one for interpolation."""
        return max(self.pools, default=1) // 2 + 1
