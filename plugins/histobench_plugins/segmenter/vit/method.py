"""The options of `vit`, and its life as a method."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from histobench.api import Count, Device, Fraction, Interval, Positive, Setup, rounded_up
from histobench_plugins.encoders.options import OnTransformer
from histobench_plugins.encoders.presets import PRESETS
from histobench_plugins.segmenter.base import LARGE_WINDOW_PX, budgets
from histobench_plugins.segmenter.pretrained import EncoderDecoder

if TYPE_CHECKING:
    from torch import nn

DINOV2_DEPTH, DINOV2_DEPTH_WITH_LORA = 4, 8
LORA_LR_FACTOR = 25
"""Adapters start from nothing, so they learn this much faster than published weights would."""


@dataclass
class Vit(OnTransformer, EncoderDecoder):
    """A light decoder on a vision transformer: a name of timm, or `owner/name` on the Hugging Face hub."""

    mpp: Positive = 1.25
    window_px: Count = 168
    batch: Count = 8
    encoder_lr_share: Fraction = 0.02
    lora_rank: Annotated[int, Field(ge=0)] = 8
    """A pretrained encoder learns through adapters of this rank. At 0, its own weights learn."""

    earlier_defaults = {"lora_rank": 0}
    ranges = {**EncoderDecoder.ranges, "encoder_lr_share": Interval(0.002, 0.1, log=True)}
    steps = budgets(cpu=700)
    presets = {name: options | {"encoder_lr_share": 0} for name, options in PRESETS.items()} | {
        "paper": {"window_px": 504, "depth": "all"},
        "nuclei": {"window_px": 112},
        "cells": {"mpp": 0.3, "window_px": 112},  # a patch must be narrower than a nucleus
    }
    definition = "a light decoder on a vision transformer"
    references = (
        "Dosovitskiy et al. (2021). An image is worth 16x16 words: transformers for image recognition at scale. ICLR.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_encoder()

    def start(self, setup: Setup) -> Device:
        import_module("histobench_plugins.segmenter.vit.network")
        return super().start(setup)

    def build(self, classes: int, fetch: bool) -> "nn.Module":
        from histobench_plugins.encoders.lora import add_adapters
        from histobench_plugins.segmenter.vit.network import VitSegmenter

        normalisation = self.normalisation  # if it is unknown, that is told before any download
        adapted = self.lora_rank and self.pretrained and self.encoder_lr_share
        encoder = self.new_encoder(self.window_px, DINOV2_DEPTH_WITH_LORA if adapted else DINOV2_DEPTH, fetch)
        if adapted:
            add_adapters(encoder, self.lora_rank)
        return VitSegmenter(encoder, classes, normalisation)

    def lr_of(self, parameter: str) -> float:
        return super().lr_of(parameter) * (LORA_LR_FACTOR if ".lora." in parameter else 1)

    def window_for(self, length_px: int) -> int:
        encoder: Any = self._model.network.encoder
        return rounded_up(length_px, encoder.patch_px) if encoder.takes_any_size else self._side_px

    def usual_windows(self) -> tuple[int, int]:
        """Whole patches, so that no token is spent on padding."""
        network: Any = self._model.network
        side_px = rounded_up(self.window_px, network.patch_px)
        return side_px, side_px // (8 if side_px >= LARGE_WINDOW_PX else 4)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.save_design(folder)

    def load(self, folder: Path, setup: Setup) -> None:
        self.load_design(folder)
        super().load(folder, setup)
