"""The options of `vit`, and its life as a method."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from histobench.api import Count, Device, Fraction, Positive, Setup, UserError, unstored_path
from histobench_plugins.segmenter.base import LARGE_WINDOW_PX, budgets
from histobench_plugins.segmenter.pretrained import EncoderDecoder, fetching
from histobench_plugins.segmenter.vit.presets import PRESETS

if TYPE_CHECKING:
    from torch import nn

DINOV2 = "vit_small_patch14_dinov2.lvd142m"
DINOV2_DEPTH = 4


@dataclass
class Vit(EncoderDecoder):
    """A light decoder on a vision transformer: a name of timm, or `owner/name` on the Hugging Face hub."""

    encoder: str = DINOV2
    weights: Path | None = unstored_path(None)
    """A file of weights for `encoder`, or a folder with a whole model as the hub lays it out."""
    arguments: dict[str, bool | int | float | str] = field(default_factory=dict)
    """For timm's constructor."""
    mean: tuple[float, float, float] | None = None
    std: tuple[Positive, Positive, Positive] | None = None
    """By default, those that the model is published with. A bare file of weights needs them stated."""
    depth: Count | Literal["all"] | None = None
    """The blocks that are kept. By default all, but of DINOv2-small as many as a CPU's budget makes good use of."""
    mpp: Positive = 1.25
    window_px: Count = 168
    batch: Count = 8
    encoder_lr_share: Fraction = 0.02

    network_options = ("encoder", "weights")
    steps = budgets(cpu=1200)
    presets = PRESETS | {"paper": {"window_px": 504, "depth": "all"}, "nuclei": {"window_px": 112}}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights and not self.pretrained:
            raise UserError("With pretrained=false, method.weights would not be used. Leave out one of them.")

    def start(self, setup: Setup) -> Device:
        import_module("histobench_plugins.segmenter.vit.network")
        return super().start(setup)

    def build(self, classes: int, fetch: bool) -> "nn.Module":
        import torch

        from histobench_plugins.segmenter.vit.encoders import build_encoder
        from histobench_plugins.segmenter.vit.network import VitSegmenter

        design = self._design
        if not all(normalisation := (self.mean or design.get("mean"), self.std or design.get("std"))):
            raise UserError(
                f"{self.weights or self.encoder} does not say how its pixels are normalised. Look that up in the "
                "model's card. Most, such as UNI, use ImageNet's: "
                "'method.mean=[0.485,0.456,0.406]' 'method.std=[0.229,0.224,0.225]'."
            )
        usual = DINOV2_DEPTH if (self.encoder, self.weights) == (DINOV2, None) else None
        depth = None if self.depth == "all" else self.depth or usual
        with torch.device("meta"):
            patch_px = build_encoder(design, None, self.window_px).patch_px
        source = (self.weights or self.encoder) if fetch else None
        encoder = build_encoder(design, source, self.window_px + -self.window_px % patch_px)
        return VitSegmenter(encoder, depth, classes, normalisation)

    def usual_windows(self) -> tuple[int, int]:
        """Whole patches, so that no token is spent on padding."""
        side_px = self.window_px + -self.window_px % vars(self._model.network)["patch_px"]
        return side_px, side_px // (8 if side_px >= LARGE_WINDOW_PX else 4)

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "encoder.json").write_text(json.dumps(self._design))

    def load(self, folder: Path, setup: Setup) -> None:
        self._design = json.loads((folder / "encoder.json").read_text())
        super().load(folder, setup)

    @cached_property
    def _design(self) -> dict[str, Any]:
        from histobench_plugins.segmenter.vit.designs import design_of

        with fetching(self.encoder):
            return design_of(self.encoder, self.weights, self.arguments)
